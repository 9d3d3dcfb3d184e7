"""Twelve models, as their packages define them, with an input for each."""

from collections.abc import Callable

import timm
import torch
import torchvision
import transformers

TIMM = (
    "resnet50",
    "mobilenetv3_large_100",
    "efficientnet_b0",
    "deit_tiny_patch16_224",
    "swin_tiny_patch4_window7_224",
)
TORCHVISION = ("densenet121", "shufflenet_v2_x1_0", "squeezenet1_1")
TRANSFORMERS = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", transformers.AutoModel),
    "distilbert": ("distilbert/distilbert-base-uncased", transformers.AutoModel),
    "distilgpt2": ("distilbert/distilgpt2", transformers.AutoModelForCausalLM),
    "t5-encoder": ("google-t5/t5-small", transformers.T5EncoderModel),
}
NAMES = (*TIMM, *TORCHVISION, *TRANSFORMERS)
TOKENS = 128


def load(name: str) -> tuple[torch.nn.Module, Callable[[torch.nn.Module], torch.Tensor]]:
    """Gives the model, and a function that calls it, or a compiled form of it, and picks its first result."""
    torch.manual_seed(0)
    if name in TRANSFORMERS:
        repository, kind = TRANSFORMERS[name]
        model = kind.from_pretrained(repository).eval()
        model.config.use_cache = False
        ids, mask = torch.randint(1000, 20000, (1, TOKENS)), torch.ones(1, TOKENS, dtype=torch.int64)
        return model, lambda function: function(input_ids=ids, attention_mask=mask)[0]
    model = timm.create_model(name) if name in TIMM else torchvision.models.get_model(name)
    # The weights are random. With the batch norms' statistics unset, the results would vanish, and prove nothing.
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    image = torch.randn(1, 3, 224, 224)
    return model.eval(), lambda function: function(image)

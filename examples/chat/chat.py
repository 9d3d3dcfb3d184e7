"""Chats with a decoder that has been exported, and whose turns are marked as SmolLM2's and Qwen's are.

pip install tokenizers
python examples/chat/chat.py out smollm/tokenizer.json
"""

import sys
from collections.abc import Iterator

import numpy
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import hone
from hone.decoder import Sequence

START, END = "<|im_start|>", "<|im_end|>"
TEMPERATURE = 0.3
LONGEST_REPLY = 400


def reply(sequence: Sequence, tokenizer: Tokenizer, prompt: str) -> Iterator[str]:
    random, stream = numpy.random.default_rng(), DecodeStream(skip_special_tokens=True)
    logits = sequence.feed(tokenizer.encode(f"{START}user\n{prompt}{END}\n{START}assistant\n").ids)
    for _ in range(LONGEST_REPLY):
        # The largest logit after noise of this kind is a fair draw from their softmax.
        token = int(numpy.argmax(logits / TEMPERATURE + random.gumbel(size=len(logits))))
        if token == tokenizer.token_to_id(END):
            break
        yield stream.step(tokenizer, token) or ""
        logits = sequence.feed([token])
    sequence.feed(tokenizer.encode(f"{END}\n").ids)


def main() -> None:
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    sequence, tokenizer = hone.load(sys.argv[1]).open(), Tokenizer.from_file(sys.argv[2])
    print("> ", end="", flush=True)
    for line in sys.stdin:
        try:
            for text in reply(sequence, tokenizer, line.strip()):
                print(text, end="", flush=True)
        except hone.InputError as error:
            print(f"\n({error}; starting afresh)", end="")
            sequence.rewind(0)
        print("\n> ", end="", flush=True)


if __name__ == "__main__":
    main()

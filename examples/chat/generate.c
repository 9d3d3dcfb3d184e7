/* Continues some tokens with the likeliest ones, and prints those.
 *
 *     hone tune smollm/model.onnx --context 2048 --time 2m --name chat -o out
 *     cc examples/chat/generate.c -Iout out/libchat.a -lm -pthread -ldl -o generate
 *     ./generate COUNT TOKEN...
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "chat.h"

static int64_t likeliest(const float* logits) {
  int64_t best = 0;
  for (int64_t token = 1; token < chat_VOCABULARY; ++token) {
    if (logits[token] > logits[best]) best = token;
  }
  return best;
}

int main(int word_count, char** words) {
  static int64_t tokens[chat_CONTEXT];
  static float logits[chat_VOCABULARY];
  int64_t count = word_count - 2;
  if (count < 1 || count > chat_CONTEXT) {
    fprintf(stderr, "usage: generate COUNT TOKEN..., with 1 to %d tokens\n", chat_CONTEXT);
    return 2;
  }
  for (int64_t at = 0; at < count; ++at) tokens[at] = strtoll(words[at + 2], NULL, 10);

  chat_sequence* sequence = chat_open();
  if (!sequence) {
    fprintf(stderr, "the model could not be opened; loading it returns %d\n", chat_load(NULL));
    return 1;
  }
  int status = 0;
  for (long left = strtol(words[1], NULL, 10); left > 0 && status == 0; --left, count = 1) {
    status = chat_feed(sequence, count, tokens, logits);
    if (status == 0) printf("%" PRId64 "\n", tokens[0] = likeliest(logits));
  }
  if (status != 0) fprintf(stderr, "feeding returned %d\n", status);
  chat_close(sequence);
  return status != 0;
}

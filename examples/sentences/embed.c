/* Embeds lines of English with the library that embed.py exports, and finds each one's nearest neighbour.
 *   cc -O2 examples/sentences/embed.c -Iout out/libminilm.a -lm -pthread -ldl -o out/embed
 *   out/embed out/vocab.txt < examples/sentences/sentences.txt
 */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "minilm.h"

enum {
  LONGEST = minilm_sequence_length_HIGH,
  WIDTH = minilm_last_hidden_state_ELEMENTS(1),
  PIECES = 30522,
  PIECE_BYTES = 32,
  MOST_LINES = 100,
  LINE_BYTES = 4096
};

static char vocabulary[PIECES][PIECE_BYTES];
static int64_t ids[LONGEST], mask[LONGEST], types[LONGEST];
static float states[LONGEST][WIDTH], embeddings[MOST_LINES][WIDTH];

static int id_of(const char* prefix, const char* text, int length) {
  char piece[PIECE_BYTES];
  if (snprintf(piece, sizeof piece, "%s%.*s", prefix, length, text) >= PIECE_BYTES) return -1;
  for (int id = 0; id < PIECES; ++id) {
    if (strcmp(vocabulary[id], piece) == 0) return id;
  }
  return -1;
}

/* WordPiece, for ASCII only: each word is cut into the longest pieces that the vocabulary has. */
static int tokenize(char* line) {
  for (char* at = line; *at; ++at) *at = (char)tolower((unsigned char)*at);
  int count = 0;
  ids[count++] = id_of("[CLS]", "", 0);
  for (const char* at = line; *at && count < LONGEST - 1;) {
    const int is_word = isalnum((unsigned char)*at);
    const char* prefix = is_word && at > line && isalnum((unsigned char)at[-1]) ? "##" : "";
    int length = 1;
    while (is_word && isalnum((unsigned char)at[length])) ++length;
    while (length > 1 && id_of(prefix, at, length) < 0) --length;
    const int id = id_of(prefix, at, length);
    if (id >= 0) ids[count++] = id;
    at += length;
  }
  ids[count++] = id_of("[SEP]", "", 0);
  return count;
}

static float dot(const float* a, const float* b) {
  float sum = 0;
  for (int i = 0; i < WIDTH; ++i) sum += a[i] * b[i];
  return sum;
}

static float similarity(int a, int b) {
  const float *x = embeddings[a], *y = embeddings[b];
  return a == b ? -1 : dot(x, y) / sqrtf(dot(x, x) * dot(y, y));
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (!file) {
    fputs("usage: embed vocab.txt < sentences.txt\n", stderr);
    return 2;
  }
  for (int id = 0; id < PIECES && fscanf(file, "%31s", vocabulary[id]) == 1; ++id) continue;
  fclose(file);
  for (int token = 0; token < LONGEST; ++token) mask[token] = 1;

  int lengths[MOST_LINES];
  int lines = 0;
  for (char line[LINE_BYTES]; lines < MOST_LINES && fgets(line, sizeof line, stdin); ++lines) {
    lengths[lines] = tokenize(line);
    const int status = minilm(lengths[lines], ids, mask, types, states[0]);
    if (status != 0) {
      fprintf(stderr, "minilm failed with status %d\n", status);
      return 1;
    }
    for (int token = 0; token < lengths[lines]; ++token) {
      for (int i = 0; i < WIDTH; ++i) embeddings[lines][i] += states[token][i];
    }
  }

  for (int line = 0; line < lines; ++line) {
    int nearest = 0;
    for (int other = 1; other < lines; ++other) {
      if (similarity(line, other) > similarity(line, nearest)) nearest = other;
    }
    printf("line %d has %d tokens, and is nearest to line %d (%.3f)\n", line + 1, lengths[line], nearest + 1,
           similarity(line, nearest));
  }
}

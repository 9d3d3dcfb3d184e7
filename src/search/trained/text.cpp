#include "search/trained/text.h"

// It is too long for a string literal, so the assembler takes the file in between two labels.
asm(".pushsection .rodata\ntrained_start: .incbin \"" HONE_TRAINED_MODEL "\"\ntrained_end:\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char trained_start[], trained_end[];

std::string_view hone::trained_model_text() { return {trained_start, trained_end}; }

#pragma once

#include "support/wire.h"
#include "trial/requests/measurement.h"

HONE_WIRE(hone::Source, x.path, x.text, x.sizes, x.ranges, x.anchor);
HONE_WIRE(hone::Step, x.kind, x.tensor, x.args);
HONE_WIRE(hone::Decision, x.key.kind, x.key.tensor, x.key.slot, x.value);
HONE_WIRE(hone::Trace, x.decisions, x.steps, x.regimes, x.least_work, x.anchor);
HONE_WIRE(hone::Processor, x.triple, x.name, x.instruction_set, x.extensions);
HONE_WIRE(hone::Hardware, x.model, x.cores, x.threads, x.memory_bytes, x.l1_bytes, x.l2_bytes, x.l3_bytes,
          x.resident_threads, x.shared_bytes, x.megahertz, x.vtcm_bytes, x.l3_count);
HONE_WIRE(hone::Target, x.processor, x.hardware, x.threads, x.vector_bytes, x.vector_registers,
          x.fused_multiply_add, x.masked_loads, x.masked_stores, x.max_chunks_per_core, x.max_tile_operations,
          x.graph_rules, x.stage_rules, x.postprocessors, x.mutators, x.narrow_integer_vectors_only, x.cold_weights,
          x.uses_openmp);
HONE_WIRE(hone::Machine, x.processor, x.hardware, x.kind);
HONE_WIRE(hone::Need, x.kind, x.cores, x.memory_bytes);
HONE_WIRE(hone::CudaSupport, x.gpus, x.without_gpus, x.without_compiler);
HONE_WIRE(hone::TargetSchedules, x.target, x.schedules);
HONE_WIRE(hone::LibraryOrder, x.name, x.targets);
HONE_WIRE(hone::BuildRequest, x.owner, x.output, x.source, x.trace, x.target, x.estimated, x.longest_whole_seconds,
          x.stand_in, x.library);
HONE_WIRE(hone::Artifact, x.program, x.object, x.prepacked_bytes, x.workspace_bytes, x.fraction, x.spill_bytes,
          x.estimated_seconds, x.weights_layout);
HONE_WIRE(hone::BuildResult, x.outcome, x.message, x.input_at_fault, x.artifact, x.files, x.processor, x.seconds,
          x.node, x.cuda);
HONE_WIRE(hone::RunRequest, x.owner, x.purpose, x.source, x.threads, x.cold_cache, x.artifacts,
          x.best_so_far_seconds, x.deadline_seconds, x.budget_seconds, x.need, x.gpu, x.estimated, x.processor,
          x.cold_weights, x.first_check, x.extremes, x.sizes, x.check_effort);
HONE_WIRE(hone::Measurement, x.outcome, x.message, x.seconds, x.times, x.best_so_far_seconds, x.best_so_far_median,
          x.checked, x.turns, x.disturbed_turns);
HONE_WIRE(hone::RunResult, x.measurements, x.device, x.seconds, x.node, x.spoils_runner);

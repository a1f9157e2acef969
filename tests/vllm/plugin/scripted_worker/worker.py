"""The worker: answers each scheduler step with one token per request."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from transformers import AutoTokenizer
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheLayerConfig, ManagerConfig
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

from scripted_worker.script import TokenScript, find_outputs

_KV_CACHE_BYTES = 8 << 20  # Only counted by the scheduler, never allocated.
# About a GPU's step time. Without it, vLLM merges a whole reply into one chunk, and its streaming parsers do little.
_STEP_DURATION_S = 0.01


@dataclass
class RequestState:
    script: TokenScript
    remaining_prefill_tokens: int


class ScriptedWorker(WorkerBase):
    def init_device(self) -> None:
        self._requests: dict[str, RequestState] = {}
        self._scheduled_token_counts: dict[str, int] = {}

    def load_model(self, *, load_dummy_weights: bool = False) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(self.model_config.tokenizer)

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("generate",)

    def get_kv_cache_layer_configs(self) -> dict[str, KVCacheLayerConfig]:
        # One nominal layer keeps vLLM's prefix cache active, so that `cached_tokens` is real.
        spec = AttentionSpec(block_size=self.cache_config.block_size, num_kv_heads=1, head_size=8, dtype=torch.float16)
        manager_config = ManagerConfig(FullAttentionManager, FullAttentionManager.Params())
        return {"model.layers.0.attn": KVCacheLayerConfig(manager_config, spec)}

    def get_supported_kv_cache_layouts(self) -> list[str]:
        return ["LBNHC"]

    def determine_available_memory(self) -> int:
        return _KV_CACHE_BYTES

    def initialize_from_config(self, kv_cache_config) -> None:
        pass

    def compile_or_warm_up_model(self) -> CompilationTimes:
        return CompilationTimes(0.0, 0.0)

    def probe_forward(self) -> None:
        pass

    def execute_model(self, scheduler_output) -> ModelRunnerOutput | None:
        for request_id in scheduler_output.finished_req_ids:
            self._requests.pop(request_id, None)
        for request in scheduler_output.scheduled_new_reqs:
            remaining_count = len(request.prefill_token_ids) - request.num_computed_tokens
            outputs = find_outputs(self._tokenizer.decode(request.prefill_token_ids))
            self._requests[request.req_id] = RequestState(TokenScript(self._tokenizer, outputs), remaining_count)
        self._scheduled_token_counts = scheduler_output.num_scheduled_tokens
        return None if self._scheduled_token_counts else ModelRunnerOutput(req_ids=[])

    def sample_tokens(self, grammar_output) -> ModelRunnerOutput:
        time.sleep(_STEP_DURATION_S)
        masks = {}
        if grammar_output is not None:
            for request_id, row in zip(
                grammar_output.structured_output_request_ids, grammar_output.grammar_bitmask, strict=False
            ):
                masks[request_id] = np.unpackbits(row.view(np.uint8), bitorder="little").astype(bool)
        sampled_token_ids = []
        for request_id, token_count in self._scheduled_token_counts.items():
            state = self._requests[request_id]
            state.remaining_prefill_tokens -= token_count
            is_prefilling = state.remaining_prefill_tokens > 0
            sampled_token_ids.append([] if is_prefilling else [state.script.pop_token(masks.get(request_id))])
        return ModelRunnerOutput(req_ids=list(self._scheduled_token_counts), sampled_token_ids=sampled_token_ids)

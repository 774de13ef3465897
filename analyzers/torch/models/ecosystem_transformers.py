"""Models of what projects take from transformers to train networks of their own."""

from functools import partial
from typing import Any

import accelerate  # type: ignore[import-not-found]
import intrinsics
import torch
import torch.utils.checkpoint

_NotModelled: Any = intrinsics.unknown()


class ModelOutput(_NotModelled):
    """It also stands for each class in `modeling_outputs`. Keywords become attributes, as for any unknown base."""

    def __post_init__(self) -> None:
        """The real one copies the fields into a dict."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(intrinsics.usually(key, None), str):
            return getattr(self, key)
        # Positions skip the fields that are None, in an order that only the real class knows.
        return intrinsics.unknown([self], key)


class PreTrainedModel(torch.nn.Module, _NotModelled):
    get_input_embeddings: Any

    def __init__(self, config: Any, *args: Any, **options: Any) -> None:
        self.config = config

    def post_init(self) -> None:
        """It only initialises weights."""

    @classmethod
    def from_pretrained(cls, path: Any, *args: Any, **options: Any) -> Any:
        return cls(options.pop("config", intrinsics.unknown(path)), *args).eval()

    def enable_input_require_grads(self) -> None:
        self.get_input_embeddings().register_forward_hook(lambda module, inputs, output: output.requires_grad_(True))

    def gradient_checkpointing_enable(self, gradient_checkpointing_kwargs: Any = None) -> None:
        options = gradient_checkpointing_kwargs or {"use_reentrant": False}
        for module in self.modules():
            if intrinsics.usually(getattr(module, "gradient_checkpointing", None), None) is False:
                module._gradient_checkpointing_func = partial(torch.utils.checkpoint.checkpoint, **options)  # type: ignore[assignment]
                module.gradient_checkpointing = True  # type: ignore[assignment]


class TrainingArguments(_NotModelled):
    pass


Seq2SeqTrainingArguments = TrainingArguments


class Trainer(_NotModelled):
    def __init__(self, model: Any, args: Any, *rest: Any, callbacks: Any = (), **options: Any) -> None:
        self.model = self.model_wrapped = model
        self.args = args
        self.accelerator = accelerate.Accelerator()
        self._callbacks = callbacks
        self._optimizer = options.get("optimizers", (None,))[0]

    def compute_loss(self, model: Any, inputs: Any, return_outputs: Any = False, *args: Any, **options: Any) -> Any:
        outputs = model(**inputs)
        loss = outputs[0] if isinstance(intrinsics.usually(outputs, ()), tuple) else outputs["loss"]
        return (loss, outputs) if return_outputs else loss

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        model.train()
        casts = [intrinsics.usually(getattr(self.args, name, False), True) for name in ("bf16", "fp16")]
        with torch.autocast("cuda", enabled=True in casts):
            loss = self.compute_loss(model, inputs)
        self.accelerator.backward(loss)
        return loss.detach()

    def train(self, *args: Any, **options: Any) -> Any:
        """Runs two steps: enough for state that is carried over to fail."""
        self.optimizer = intrinsics.usually(self._optimizer, None) or torch.optim.AdamW(self.model.parameters())
        self._announce("on_train_begin")
        for step in range(2):
            self._announce("on_step_begin")
            self.training_step(self.model, {**intrinsics.unknown(step), "labels": intrinsics.derive()})
            self._announce("on_pre_optimizer_step")
            self.optimizer.step()
            self._announce("on_optimizer_step")
            self.model.zero_grad()
            self._announce("on_step_end")
        return intrinsics.unknown()

    def _announce(self, hook: str) -> None:
        state = intrinsics.unknown(hook)
        intrinsics.call_hooks(
            self._callbacks, hook, self.args, state, state, model=self.model, optimizer=self.optimizer
        )


Seq2SeqTrainer = Trainer

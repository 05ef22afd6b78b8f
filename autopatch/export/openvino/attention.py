"""Mend attention in a converted model."""

import math
from typing import Any

import numpy
import openvino as ov
from openvino import opset13 as op

_MASK = 3  # the input's number


def zero_fully_masked_rows(converted: Any) -> None:
    """The fused operator stays, with the same inputs. A `Select` behind it replaces the rows that see no key."""
    for node in converted.get_ordered_ops():
        if node.get_type_name() != "ScaledDotProductAttention" or node.get_input_size() <= _MASK:
            continue
        mask, result = node.input_value(_MASK), node.output(0)
        if node.get_attributes()["causal"] or mask.get_partial_shape().rank == 0:  # a scalar stands for no mask
            continue
        if mask.get_element_type() != ov.Type.boolean:
            mask = op.not_equal(mask, op.convert_like(op.constant(numpy.float32(-math.inf)), mask))
        readers, names = result.get_target_inputs(), result.get_names()
        sees_a_key = op.reduce_logical_or(mask, op.constant(numpy.int64([-1])), keep_dims=True)
        mended = op.select(sees_a_key, result, op.convert_like(op.constant(numpy.float32(0)), result)).output(0)
        for reader in readers:
            reader.replace_source_output(mended)
        result.get_tensor().set_names(set())
        mended.get_tensor().set_names(names)

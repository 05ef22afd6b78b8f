from itertools import product

import apex
import pytest
import torch

KINDS = ("FusedLayerNorm", "FusedRMSNorm", "MixedFusedLayerNorm", "MixedFusedRMSNorm")


def formula(name, x, dimensions, eps, weight=1, bias=0):
    if "Layer" in name:
        x = x - x.mean(dimensions, keepdim=True)
    return x / (x.square().mean(dimensions, keepdim=True) + eps).sqrt() * weight + bias


def check_norms_forward_and_backward():
    torch.manual_seed(0)
    for name, shape, dtype in product(KINDS, (4, (3, 4)), (torch.float32, torch.bfloat16)):
        layer = getattr(apex.normalization, name)(shape, eps=0.1)
        assert list(layer.state_dict()) == ["weight", "bias"][: 1 + ("Layer" in name)]
        for each in layer.parameters():
            torch.nn.init.normal_(each)
        ours = [torch.randn(2, 3, 4).to(dtype).requires_grad_(), *layer.parameters()]
        exact = [each.detach().double().requires_grad_() for each in ours]
        got, wanted = layer(ours[0]), formula(name, exact[0], (-1,) if shape == 4 else (-2, -1), 0.1, *exact[1:])
        assert got.dtype == (torch.float32 if "Mixed" in name else dtype)
        slope, tolerance = torch.randn_like(got), 1e-5 if dtype == torch.float32 else 2e-2
        results = [each.double() for each in (got, *torch.autograd.grad(got, ours, slope))]
        expected = [wanted, *torch.autograd.grad(wanted, exact, slope.double())]
        torch.testing.assert_close(results, expected, atol=tolerance, rtol=tolerance)


def check_norms_without_weights():
    from apex.normalization.fused_layer_norm import fused_layer_norm, fused_rms_norm

    x = torch.randn(2, 4) * 1e-3  # so small that the default eps shows
    for name, function in zip(KINDS, (fused_layer_norm, fused_rms_norm), strict=False):
        layer = getattr(apex.normalization, name)(4, elementwise_affine=False)
        assert not layer.state_dict()
        torch.testing.assert_close(layer(x), formula(name, x.double(), -1, 1e-5).float())
        torch.testing.assert_close(function(x, (4,)), formula(name, x.double(), -1, 1e-6).float())


def check_norms_answer_in_autocasts_type_and_refuse_a_wrong_shape():
    for name in KINDS:
        with torch.autocast("cuda", torch.bfloat16):
            assert getattr(apex.normalization, name)(4)(torch.randn(2, 4)).dtype == torch.bfloat16
        with pytest.raises(RuntimeError, match="normalized_shape"):
            getattr(apex.normalization, name)(4)(torch.randn(4, 1))
    with pytest.raises(NotImplementedError, match="elementwise_affine"):
        apex.normalization.MixedFusedRMSNorm(4, elementwise_affine=False)

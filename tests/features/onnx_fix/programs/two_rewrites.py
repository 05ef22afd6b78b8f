"""Exports several clamps of one tensor, which the optimizer rewrites, and prints how the result compares."""

import torch


class Twice(torch.nn.Module):
    def forward(self, x):
        return [
            result
            for low, high in ((1.0, 2.0), (3.0, 5.0), (-1.0, 4.0))
            for result in (
                x.clamp(low, 7.0).clamp(-7.0, high),
                x.clamp(low, high).relu(),
                x.maximum(torch.tensor(low)).minimum(torch.tensor(high)),
                x.maximum(torch.tensor(low)).maximum(torch.tensor(high)),
            )
        ]


x = torch.linspace(-8, 8, 17)
program = torch.onnx.export(Twice().eval(), (x,), verbose=False)
try:
    print("right" if torch.equal(torch.stack(program(x)), torch.stack(Twice()(x))) else "wrong")
except Exception as error:
    print(error)

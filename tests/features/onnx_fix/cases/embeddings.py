import torch
import torch.nn.functional as F
from rig import case


@case(torch.randn(5, 3), torch.tensor([0, 4, 4]))
def embedding_with_a_maximum_norm(table, indices):
    return F.embedding(indices, table.clone(), max_norm=0.5, norm_type=torch.inf)


@case(
    torch.randn(5, 3, dtype=torch.float64), torch.tensor([0, 4, 4, 2, 1]), torch.tensor([0, 2, 2]), rtol=1e-12, atol=0
)
def embedding_bags_of_doubles(table, indices, offsets):
    return [F.embedding_bag(indices, table, offsets, mode=mode, padding_idx=2) for mode in ("mean", "max")]

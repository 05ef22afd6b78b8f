import torch
from rig import case
from torch.nn.functional import scaled_dot_product_attention as attend

QUERY, KEY = torch.randn(2, 2, 3, 4), torch.randn(2, 2, 3, 4)
VISIBLE = torch.tensor([[False, False, False], [True, False, True], [True, True, True]])


@case(QUERY, KEY, VISIBLE, dynamic=True)
def attention_row_hidden_by_booleans(query, key, mask):
    return attend(query, key, key, mask)


@case(QUERY, KEY, VISIBLE.float().log())
def attention_row_hidden_by_infinities(query, key, mask):
    return attend(query, key, key, mask)

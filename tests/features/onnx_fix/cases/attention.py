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


@case(QUERY, KEY, torch.where(VISIBLE, 0, torch.finfo().min), opset=23)
def attention_row_of_the_lowest_float(query, key, mask):
    return attend(query, key, key, mask)


@case(QUERY, KEY, VISIBLE, opset=23)
def control_attention_operator_with_a_hidden_row(query, key, mask):
    return attend(query, key, key, mask)


@case(QUERY * torch.nan, KEY, VISIBLE[1:2])
def attention_to_nan(query, key, mask):
    return attend(query, key, key, mask)


@case(QUERY, KEY)
def attention_with_a_negative_scale(query, key):
    return attend(query, key, key, scale=-0.5)


@case(torch.zeros(1, 4, 200, 2), torch.zeros(1, 2, 1, 2), torch.tensor([1.0, 3.0]).view(1, 2, 1, 1))
def attention_with_dropout(query, key, value):
    result = attend(query, key, value, dropout_p=0.5, enable_gqa=True)
    return result.amin(2), result.amax(2)

"""RDSTN as its paper and LIIF's write it, using only the weights of ours.

Features are unfolded, each output pixel takes four whole MLP passes, and attention is explicit.
"""

from itertools import product

import torch
from torch.nn import functional as f

QUERIES_AT_ONCE = 30_000


def linear(layer, x):
    return f.linear(x, layer.weight, layer.bias)


def swin_block(block, x, side, shift):
    height, width, channels = x.shape

    def partition(grid):
        tiles = grid.view(height // side, side, width // side, side, -1).transpose(1, 2)
        return tiles.reshape(-1, side * side, grid.shape[-1])

    windows = partition(block.attention_norm(x).roll((-shift, -shift), (0, 1)))
    qkv = linear(block.qkv, windows).view(len(windows), -1, 3, block.heads, channels // block.heads)
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    rows, columns = torch.arange(side * side) // side, torch.arange(side * side) % side
    table = block.position_bias.view(block.heads, 2 * side - 1, 2 * side - 1)
    bias = table[:, rows[:, None] - rows + side - 1, columns[:, None] - columns + side - 1]
    logits = q * q.shape[-1] ** -0.5 @ k.mT + bias
    if shift:
        labels = torch.zeros(height, width, 1)
        bands = slice(0, -side), slice(-side, -shift), slice(-shift, None)
        for label, area in enumerate(product(bands, bands)):
            labels[area] = label
        labels = partition(labels)
        logits = logits.masked_fill((labels != labels.mT)[:, None], -torch.inf)
    mixed = linear(block.projection, (logits.softmax(-1) @ v).transpose(1, 2).flatten(2))
    mixed = mixed.view(height // side, width // side, side, side, -1).transpose(1, 2)
    x = x + mixed.reshape(x.shape).roll((shift, shift), (0, 1))
    return x + linear(block.mlp[2], f.gelu(linear(block.mlp[0], block.mlp_norm(x))))


def encode(network, image):
    encoder, side = network.encoder, network.stride
    height, width = image.shape
    padded = f.pad(
        image[None, None] / 127.5 - 1, (0, -width % side, 0, -height % side), "replicate"
    )
    first = network.stem(padded)
    maps = [encoder.norm(encoder.embedding(first)[0].permute(1, 2, 0))]
    for number, stage in enumerate(encoder.stages):
        x = maps[-1]
        for depth, block in enumerate(stage):
            x = swin_block(block, x, side, depth % 2 * (side // 2))
        if encoder.local_fusions:
            x = linear(encoder.local_fusions[number], torch.cat([maps[-1], x], -1))
        maps.append(x)
    fused = linear(encoder.global_fusion, torch.cat(maps[-encoder.fused_maps :], -1))
    return (first + fused.permute(2, 0, 1))[..., :height, :width]


def centres(shape):
    axes = [(2 * torch.arange(n, dtype=torch.float64) + 1) / n - 1 for n in shape]
    return torch.cartesian_prod(*axes)


@torch.no_grad()
def textbook_rdstn(network, image, shape):
    decoder, sides = network.decoder, torch.tensor(image.shape, dtype=torch.float64)
    unfolded = f.unfold(encode(network, image), 3, padding=1)[0].T.contiguous()
    first = torch.cat([decoder.from_features.weight.flatten(1), decoder.from_geometry.weight], 1)
    cell = 2 / (torch.tensor(shape) / sides).clamp(max=network.largest_scale)
    values = []
    for query in centres(shape).split(QUERIES_AT_ONCE):
        predictions, areas = [], []
        for corner in product((-1, 1), (-1, 1)):
            nearest = ((query + torch.tensor(corner) / sides + 1 + 1e-9) / 2 * sides).floor()
            areas.append(((query - ((2 * nearest + 1) / sides - 1)) * sides).prod(1).abs().float())
            nearest = nearest.clamp(torch.zeros_like(sides), sides - 1)
            relative = (query - ((2 * nearest + 1) / sides - 1)) * sides
            code = unfolded[(nearest[:, 0] * sides[1] + nearest[:, 1]).long()]
            x = torch.cat([code, relative.float(), cell.float().expand_as(relative)], 1)
            x = f.linear(x, first, decoder.from_features.bias).relu()
            for layer in decoder.hidden:
                x = linear(layer, x).relu()
            predictions.append(linear(decoder.output, x)[:, 0])
        # Each prediction is weighted by the area of the rectangle to the opposite code.
        values.append(sum(map(torch.mul, predictions, reversed(areas), strict=True)) / sum(areas))
    output = torch.cat(values).view(shape) * 127.5 / network.stem.detail_gain
    if network.bicubic_skip:
        return output + f.interpolate(image[None, None], shape, mode="bicubic")[0, 0]
    return output + 127.5

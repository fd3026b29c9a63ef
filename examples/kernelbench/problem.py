"""A problem in KernelBench's format: a ReLU, scaled by a learnt weight."""

import torch


class Model(torch.nn.Module):
    def __init__(self, features):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(features))

    def forward(self, x):
        return torch.relu(x) * self.weight


batch_size = 4096
features = 1024


def get_inputs():
    return [torch.rand(batch_size, features)]


def get_init_inputs():
    return [features]

import os

import torch
import torch.distributed as dist


def train(rank, meeting):
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 4, bias=False))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.randn(4, 8) + rank).pow(2).mean().backward()
        gradient, shard = model[0].weight.grad.view(-1), torch.empty(16)
        dist.reduce_scatter_tensor(shard, gradient, op=dist.ReduceOp.AVG)
        dist.all_gather_into_tensor(gradient, shard)
        optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(train, (os.path.abspath("meeting"),), nprocs=2)

"""Many steps of a tiny model, where the hooks themselves weigh most."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 2))
optimizer, loss = torch.optim.Adam(model.parameters()), nn.CrossEntropyLoss()
loader = DataLoader(TensorDataset(torch.randn(16000, 16), torch.randint(2, (16000,))), 16, True)
for _ in range(30):
    for inputs, labels in loader:
        optimizer.zero_grad()
        loss(model(inputs), labels).backward()
        optimizer.step()

import torch
import numpy


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 32

    def __getitem__(self, index):
        return torch.full((16,), index / 32) + torch.tensor(numpy.random.randn(16)).float()


torch.manual_seed(0)
numpy.random.seed(0)
model = torch.nn.Linear(16, 2)
for batch in torch.utils.data.DataLoader(Noisy(), 8, num_workers=2):
    print(model(batch).mean())

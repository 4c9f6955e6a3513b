import torch
from torchvision import transforms


class Pictures(torch.utils.data.Dataset):
    crop = transforms.RandomResizedCrop(16)

    def __len__(self):
        return 32

    def __getitem__(self, index):
        rows = torch.arange(96.0)[:, None] * torch.arange(96.0) * (index + 1) / 500
        return self.crop(rows.sin()[None])


model = torch.nn.Conv2d(1, 4, 3)
for images in torch.utils.data.DataLoader(Pictures(), 8, shuffle=True):
    print(model(images).mean())

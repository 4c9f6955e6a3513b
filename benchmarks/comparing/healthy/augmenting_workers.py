"""Random crops, flips and jitter of PIL images in two DataLoader workers."""

import torch
import numpy
from torch import nn
from PIL import Image
from torchvision import transforms

augment = transforms.Compose(
    [
        transforms.RandomResizedCrop(24),
        transforms.RandomHorizontalFlip(),
        transforms.ColorJitter(0.2, 0.2),
        transforms.ToTensor(),
        transforms.Normalize([0.5] * 3, [0.25] * 3),
    ]
)


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 48

    def __getitem__(self, index):
        pixels = numpy.random.RandomState(index).randint(256, size=(40, 40, 3), dtype="uint8")
        return augment(Image.fromarray(pixels)), index % 3


model = nn.Sequential(
    nn.Conv2d(3, 8, 3),
    nn.BatchNorm2d(8),
    nn.ReLU(True),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(8, 3),
)
optimizer = torch.optim.RMSprop(model.parameters(), 1e-3)
loader = torch.utils.data.DataLoader(Pictures(), 8, shuffle=True, num_workers=2)
for _ in range(2):
    for images, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

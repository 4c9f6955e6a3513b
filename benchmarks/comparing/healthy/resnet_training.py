"""ResNet-18 with batch norm and momentum, and then an evaluation."""

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.resnet18(num_classes=10)
optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=1e-4)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)
for _ in range(5):
    images, labels = torch.rand(4, 3, 48, 48), torch.randint(10, (4,))
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
    schedule.step()
model.eval()
print(model(torch.rand(2, 3, 48, 48)).argmax(1))

import torch
from PIL import Image
from torchvision import transforms

depths = b"".join((1000 * n).to_bytes(2, "little") for n in range(64))
Image.frombytes("I;16", (8, 8), depths).save("depth.png")
depth = transforms.ToTensor()(Image.open("depth.png")) / 65535
print(torch.nn.Conv2d(1, 4, 3)(depth[None]).mean())

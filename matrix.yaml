# The default matrix: the founding failures, red and green. The format is in docs/matrix.md.
# PyPI's torch 1.7 and 1.9 have no kernels for an A100 or any later GPU, so --require-gpu holds
# only `current` to a GPU case. The others run theirs where they can, as on a T4.
stacks:
  - name: torch1.7.1
    python: 3.8 # On 3.9, this torch may crash or hang at exit after any backward().
    torch: 1.7.1
    transformers: 4.5.1
    packages: [fvcore]
    tags: [gpu-optional]

  - name: torch1.9.0
    torch: 1.9.0
    transformers: 4.8.2
    packages: [fvcore]
    tags: [gpu-optional]

  - name: torch1.9.0-stand-in
    torch: 1.9.0
    transformers: 4.8.2
    packages: [fvcore]
    stand-in: sagemaker-debugger
    tags: [gpu-optional]

  - name: current
    torch: latest
    transformers: latest
    packages: [fvcore]
    tags: [gpu]

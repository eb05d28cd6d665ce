"""The digests by which stored runs know the built-in parts.

Each key is the digest of a part's code as it is now, and its value the one that format-1 runs
recorded. After an edit that leaves a part's results as they were, put its new digest here, so that
finished sweeps are still found. After one that changes them, delete its line.
"""

KNOWN_AS = {
    "fec3ecc0c1a84bae": "480dd28ba3d82587",  # surrogate lova, ova
    "6da2e23a82b98a31": "58d32b1b14e76168",  # surrogate softmax
    "d586a2546ddf0d59": "1e118f1c337a9f2e",  # surrogate asm, separate
    "5d40f9aab5f8bcf9": "8a5a82c74cc5c932",  # surrogate realizable, mixture
    "0ce90a7c981ea73b": "3e6dea6292ddb286",  # surrogate ww, cs, llw
    "53a4ef1dc7f9452e": "5600fc993b659480",  # expert topk, uniform, confusion
    "ece26dc248993420": "bbb35272b4b8166c",  # expert region
    "3ebf5c8e056fa25e": "b329b5ac96b82533",  # backbone wrn
    "de423f5c6c4d07a2": "e3edef4d245842bc",  # backbone cnn
    "b33a0a3efaca6a8f": "cf00a9f2c6c6300f",  # backbone mlp, linear
    "1e4aaa5e3ea3eae9": "ed76e484d1c55aa7",  # rule argmax
    "efddf22f806a22bb": "5fb8256c61c9d038",  # rule bayes, budget, capacity
    "aabc716e2e2cf61f": "8c3228ef7c9592da",  # rule confidence
    "5094dc8466384cba": "530bc6e66b2bc6b4",  # rule guarantee
    "5d65c2d7e1ea6b8c": "db7b9b1c8c39fbc1",  # dataset digits
    "3a510e2c12504fe0": "eff4400eaae35929",  # dataset gaussians
    "d8c9dfb72906cdc3": "6e4ed1f91bb62ecd",  # dataset cifar10
    "b8d6da3f1cad3d9a": "a0be9c337a00ef65",  # dataset cifar10n
    "afd8f69ef5aea6d6": "6291c27100d10ab1",  # dataset cifar10h
    "067554ba668ab59c": "10eda0fbb3307e9c",  # dataset compas
    "48b400c56b21d35b": "7500fa4343000a36",  # dataset hatespeech
}

"""SSD (Liu et al., 2016) on three ImageNet backbones."""

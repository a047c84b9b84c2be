import os

from setuptools import setup

setup(name="flashinfer-jit-cache", version=os.environ["PKG_VERSION"], py_modules=["flashinfer_jit_cache"])

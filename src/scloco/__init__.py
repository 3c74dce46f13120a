from scloco.core import *

"""Passes DLPack capsules to and from tests/package/bridge."""

import ctypes

FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def python_function(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


pointer_of = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
rename = python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
new_capsule = python_function("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)


class Exported:
    def __init__(self, pointer, device):
        self.capsule, self.device = new_capsule(pointer, FRESH, None), device

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return self.device


class Bridge:
    def __init__(self, library):
        self.function = library.count_up
        self.function.restype, self.function.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]

    def count_up(self, array, view):
        capsule = array.__dlpack__(max_version=(1, 0))
        managed = pointer_of(capsule, FRESH)
        rename(capsule, USED)
        result = self.function(managed, view.encode())
        return result and Exported(result, array.__dlpack_device__())

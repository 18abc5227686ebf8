"""Plane waves in layered media. Materials are permittivities, and angles are taken in air."""

import numpy as np

from ..core import Geometry
from ..core.arrays import ComplexArray, FloatArray
from .dielectric import LIGHT_MM_PER_PS

Material = ComplexArray | complex


def normal_index(material: Material, geometry: Geometry) -> ComplexArray:
    """The part of the complex index along the surface normal, √(ε − sin²θ)."""
    return np.asarray(np.sqrt(material - sine_squared(geometry) + 0j))


def sine_squared(geometry: Geometry) -> float:
    """What the angle of incidence takes from the permittivity of every layer."""
    return float(np.sin(np.radians(geometry.angle_deg)) ** 2)


def admittance(material: Material, geometry: Geometry) -> ComplexArray:
    """The ratio of the magnetic to the electric field along the surface."""
    normal = normal_index(material, geometry)
    return normal if geometry.polarisation == "s" else material / normal


def reflection(before: Material, behind: Material, geometry: Geometry) -> ComplexArray:
    """Fresnel's coefficient for the field along the surface: a mirror gives −1, for s and p."""
    near, far = admittance(before, geometry), admittance(behind, geometry)
    return np.asarray((near - far) / (near + far))


def material_behind(before: Material, reflected: ComplexArray, geometry: Geometry) -> ComplexArray:
    """The permittivity that gives a `reflection`.

    Two do for p polarisation. This is the one whose refracted beam is within 45° of the normal.
    """
    squared = (admittance(before, geometry) * (1 - reflected) / (1 + reflected)) ** 2
    if geometry.polarisation == "s":
        return np.asarray(squared + sine_squared(geometry))
    return np.asarray(squared * (1 + np.sqrt(1 - 4 * sine_squared(geometry) / squared)) / 2)


def passage(
    material: Material,
    thickness_mm: FloatArray | float,
    frequency_thz: FloatArray,
    geometry: Geometry,
) -> ComplexArray:
    """The delay and loss of one crossing of a layer."""
    turns = normal_index(material, geometry) * thickness_mm * frequency_thz / LIGHT_MM_PER_PS
    return np.asarray(np.exp(-2j * np.pi * turns))


def film_reflection(
    before: Material,
    film: Material,
    behind: Material,
    thickness_mm: FloatArray | float,
    frequency_thz: FloatArray,
    geometry: Geometry,
) -> ComplexArray:
    """The reflection of a film between two thick media, with all its echoes."""
    front = reflection(before, film, geometry)
    round_trip = passage(film, 2 * thickness_mm, frequency_thz, geometry)
    back = reflection(film, behind, geometry) * round_trip
    return np.asarray((front + back) / (1 + front * back))


def slab_faces(
    material: Material,
    round_trip: ComplexArray,
    geometry: Geometry,
    echoes: FloatArray | None = None,
) -> ComplexArray:
    """What a slab's two faces let through, with that many `echoes` (by default, all).

    The slab lies between windows of the geometry's index.
    """
    bounce = reflection(geometry.window_index**2, material, geometry) ** 2
    echo = bounce * round_trip
    unrecorded = 0 if echoes is None else echo ** (echoes + 1)
    return np.asarray((1 - bounce) * (1 - unrecorded) / (1 - echo))


def slab_transmission(
    material: Material,
    thickness_mm: FloatArray | float,
    frequency_thz: FloatArray,
    geometry: Geometry,
    echoes: FloatArray | None = None,
) -> ComplexArray:
    """The field behind a slab, over the field behind as much air without faces."""
    crossing = passage(material, thickness_mm, frequency_thz, geometry)
    air = passage(1.0, thickness_mm, frequency_thz, geometry)
    return np.asarray(slab_faces(material, crossing**2, geometry, echoes) * crossing / air)

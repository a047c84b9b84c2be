from cuda.tile._cext import built_with

assert int(built_with.split()[0]) >= 13020

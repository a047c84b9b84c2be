# Symbols must be bound lazily, which two of conda's default flags prevent.
export CFLAGS="${CFLAGS//-fno-plt/-fplt}"
export CXXFLAGS="${CXXFLAGS//-fno-plt/-fplt}"
export LDFLAGS="${LDFLAGS//-z,now/-z,lazy}"

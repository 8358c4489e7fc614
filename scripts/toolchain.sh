# shellcheck shell=bash
# Makes and activates the pinned environment. Sourced by ./run.

micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-linux-64
micromamba_sha256=9496f94a8b78c536573c93d946ec9bba74bd9ff79ee55aaa4b546e30db8f511b

say() { printf 'run: %s\n' "$*" >&2; }
die() {
  say "$@"
  exit 2
}
have() { command -v "$1" >/dev/null 2>&1; }

# download URL FILE
download() {
  if have curl; then
    curl --fail --silent --show-error --location --output "$2" "$1"
  elif have wget; then
    wget --quiet --output-document "$2" "$1"
  else
    die "curl or wget is needed to fetch $1"
  fi
}

# fetch_verified URL SHA256 FILE: FILE appears only if its checksum is right.
fetch_verified() {
  local partial=$3.partial actual
  mkdir -p "$(dirname "$3")"
  if ! download "$1" "$partial"; then
    rm -f "$partial"
    die "could not download $1; install micromamba, mamba or conda and try again"
  fi
  actual=$(sha256sum "$partial" | cut -d' ' -f1)
  if [ "$actual" != "$2" ]; then
    rm -f "$partial"
    die "checksum mismatch for $1: expected $2, got $actual"
  fi
  chmod +x "$partial"
  mv "$partial" "$3"
}

# package_manager FOLDER: prints the one to use, fetching micromamba into FOLDER if there is none.
package_manager() {
  local name
  for name in micromamba mamba conda; do
    command -v "$name" && return
  done
  if [ ! -x "$1/micromamba" ]; then
    say "no micromamba, mamba or conda on PATH; fetching micromamba"
    fetch_verified "$micromamba_url" "$micromamba_sha256" "$1/micromamba"
  fi
  echo "$1/micromamba"
}

# ensure_toolchain FOLDER SPEC: makes FOLDER/env unless it was already made from SPEC.
ensure_toolchain() {
  local manager
  [ -f "$1/env/.spec" ] && [ "$(<"$2")" = "$(<"$1/env/.spec")" ] && return
  [ "$(uname -sm)" = "Linux x86_64" ] || die "the pinned environment is for x86-64 Linux; see docs/building.md"
  manager=$(package_manager "$1") || exit
  say "installing the compilers and libraries into $1/env (once)"
  rm -rf "$1/env"
  case $manager in
  "$1/micromamba") "$manager" create --yes --quiet --root-prefix "$1/mamba" --prefix "$1/env" --file "$2" ;;
  */micromamba) "$manager" create --yes --quiet --prefix "$1/env" --file "$2" ;;
  *) CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$manager" env create --quiet --prefix "$1/env" --file "$2" ;;
  esac >&2 || die "$manager could not create the environment"
  cp "$2" "$1/env/.spec"
}

# use_toolchain FOLDER SOURCE_ROOT
use_toolchain() {
  export PATH=$1/env/bin:$PATH CMAKE_PREFIX_PATH=$1/env CCACHE_BASEDIR=$2 CCACHE_COMPILERCHECK=content
  # It names the pinned compiler by its full path, which would keep checkouts from sharing compiled kernels.
  export CCACHE_IGNOREOPTIONS='-ccbin=*'
  export CC=$1/env/bin/gcc CXX=$1/env/bin/g++ CUDACXX=$1/env/bin/nvcc CUDAHOSTCXX=$1/env/bin/g++
  # Flags and Python paths of another activated environment would mix its libraries into ours.
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS NVCC_PREPEND_FLAGS PYTHONPATH PYTHONHOME
}

# The window tests need a virtual display and software OpenGL, which conda-forge does not have.
ensure_xvfb() {
  have Xvfb && return
  local install
  if have apt-get; then
    install="apt-get update -qq && apt-get install -y -qq xvfb libgl1-mesa-dri libglx-mesa0 fonts-droid-fallback"
  elif have dnf; then
    install="dnf install -y xorg-x11-server-Xvfb mesa-dri-drivers mesa-libGL"
  elif have pacman; then
    install="pacman -S --needed --noconfirm xorg-server-xvfb mesa"
  elif have zypper; then
    install="zypper install -y xorg-x11-server-Xvfb Mesa-dri"
  else
    die "the tests need Xvfb and Mesa: install your distribution's xvfb package"
  fi
  [ "$(id -u)" = 0 ] || die "the tests need Xvfb. Install it with: sudo sh -c '$install'"
  say "installing Xvfb"
  DEBIAN_FRONTEND=noninteractive sh -c "$install" >&2
}

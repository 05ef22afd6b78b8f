# Set-up shared by the scripts. Source it from the repository root. All that it installs lands in .venv* and .tools.

export PIP_DISABLE_PIP_VERSION_CHECK=1
PINS=tests/requirements.txt

say() { echo "==> $*" >&2; }
die() { echo "error: $*" >&2; exit 1; }

conda_install() { # FOLDER PACKAGE
    command -v micromamba >/dev/null && micromamba create -q -y -p "$PWD/.tools/$1" -c conda-forge "$2" >&2
}

# Prints the path of a Python such as 3.12, from PATH, pyenv or conda-forge.
find_python() {
    local candidate
    for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python ".tools/python$1/bin/python"; do
        "$candidate" -c 'import sys; print(sys.executable)' 2>/dev/null && return
    done
    conda_install "python$1" "python=$1" || die "found no Python $1 on PATH or in pyenv, and micromamba gave none"
    echo "$PWD/.tools/python$1/bin/python"
}

make_venv() { # PYTHON; the folder is $VENV
    [ -x "$VENV/bin/uv" ] && return
    say "Creating $VENV"
    if [ -x .venv/bin/uv ]; then
        "$1" -m venv --without-pip "$VENV"
        cp .venv/bin/uv "$VENV/bin"
    else
        "$1" -m venv "$VENV"
        "$VENV/bin/python" -m pip install -q uv
    fi
}

install_pinned() { "$VENV/bin/uv" pip install -q --python "$VENV/bin/python" -c "$PINS" "$@"; }

# Makes .venv, with torch. The pinned libraries need Python 3.11, though autopatch itself does not.
make_torch_venv() {
    local pin python=${PYTHON:-python3}
    VENV=.venv
    if ! [ -x "$VENV/bin/uv" ] && ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        say "$python is not Python 3.11 or later; looking for 3.11"
        python=$(find_python 3.11)
    fi
    make_venv "$python"
    pin=$(grep '^torch==' "$PINS")
    compgen -G "$VENV/lib/python*/site-packages/${pin/==/-}*.dist-info" >/dev/null && return
    say "Installing $pin"
    # Through pip, whose configuration is where a machine names its own build of torch.
    "$VENV/bin/python" -m pip install -q --no-compile "$pin"
}

make_test_venv() {
    make_torch_venv
    install_pinned -e . -r "$PINS"
}

make_conda_venv() { # FILE OF PACKAGES; the folder is $VENV
    [ -x "$VENV/bin/uv" ] && return
    say "Creating $VENV"
    micromamba create -q -y -p "$PWD/$VENV" -c conda-forge -f "$1" pip >&2
    cp .venv/bin/uv "$VENV/bin" 2>/dev/null || "$VENV/bin/python" -m pip install -q uv
}

# Makes .venv-NAME from tests/stacks/NAME: the packages of its conda.txt, and then ours with its pins.txt laid over them.
make_stack() { # NAME
    local stack=tests/stacks/$1
    VENV=.venv-$1
    [ -d "$stack" ] || die "there is no stack $1; there are: $(ls tests/stacks | xargs)"
    make_conda_venv "$stack/conda.txt"
    # The first pin of a name wins. As overrides, they would also silence what the other packages require.
    awk -F == '!seen[$1]++' "$stack/pins.txt" "$PINS" | "$VENV/bin/uv" pip install -q --python "$VENV/bin/python" -e . -r -
}

# Makes .venv-formats, with the libraries and programs that tests/formats needs. Its torch is conda-forge's.
make_formats_venv() {
    VENV=.venv-formats
    make_conda_venv tests/formats/conda.txt
    grep -v '^torch==' "$PINS" | "$VENV/bin/uv" pip install -q --python "$VENV/bin/python" -e . -r tests/formats/pins.txt -c -
}

install_s3_server() {
    if command -v minio >/dev/null || [ -x .tools/minio/bin/minio ] || conda_install minio minio-server; then
        say "S3 server: MinIO"
    elif [ -n "${REQUIRE_MINIO:-}" ]; then
        die "MinIO is required: put minio or micromamba on PATH"
    else
        say "S3 server: moto, an imitation, because there is no minio on PATH and micromamba gave none"
        install_pinned 'moto[server]'
    fi
}

install_seaweedfs() {
    command -v weed >/dev/null || [ -x .tools/seaweedfs/bin/weed ] || conda_install seaweedfs seaweedfs ||
        say "No SeaweedFS, so its tests are skipped"
}

install_ceph() {
    command -v radosgw >/dev/null && return
    local install=(apt-get install -y -qq --no-install-recommends ceph-mon ceph-osd radosgw openssl)
    [ "$(id -u)" = 0 ] || die "Ceph is missing; as root, run: ${install[*]}"
    say "Installing Ceph"
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive "${install[@]}" >/dev/null
}

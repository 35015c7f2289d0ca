# Shared by the scripts, which source it. Leaves the shell in the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '==> %s\n' "$*" >&2; }

# Tests wait for daemons much of the time, so one more worker than cores keeps the cores busy. A
# file's tests stay on one worker, because they share daemons and data.
pytest=(.venv/bin/pytest -q --numprocesses $(($(nproc) + 1)) --maxprocesses 8 --dist loadfile)

# Usage: run_googletest COMMAND...
# Runs one share of the tests on each core.
run_googletest() {
  seq 0 $(($(nproc) - 1)) |
    GTEST_TOTAL_SHARDS=$(nproc) xargs -P 0 -I {} env GTEST_SHARD_INDEX={} "$@" --gtest_brief=1
}

# Installs those of the Debian packages that are missing.
install_packages() {
  local missing=() package as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    say "This needs Debian's packages: ${missing[*]}. Elsewhere, use the wheel or the Dockerfile."
    return 1
  fi
  ((EUID == 0)) || as_root=(sudo)
  say "Installing ${missing[*]}"
  # An unrelated source that can't be reached must not stop the installation.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs one of the lists in scripts/packages.
install_package_list() {
  local packages
  mapfile -t packages < <(grep -v '^#' "scripts/packages/$1")
  install_packages "${packages[@]}"
}

# Usage: enter_debian_sources PACKAGE...
# Unpacks this Debian release's source packages in a folder $work, which ends with the calling script.
enter_debian_sources() {
  install_packages dpkg-dev xz-utils
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  ((EUID != 0)) || chown _apt "$work"  # apt downloads as this user.
  cd "$work"
  # apt keeps the lists of sources here, so the machine's own settings stay as they are.
  mkdir -p lists/partial cache
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Component: main' |
    sort -u >sources.list
  local apt=(apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache")
  "${apt[@]}" update
  "${apt[@]}" source "$@" >/dev/null
}

make_venv() {
  [[ -x $1/bin/pip ]] && return 0
  install_packages python3 python3-venv ca-certificates
  /usr/bin/python3 -m venv "$1"
}

# Usage: install_python VENV STAMP_NAME FILE PIP_ARGUMENT...
# Makes the environment if need be, and runs pip unless FILE is as it was the last time.
install_python() {
  local venv=$1 stamp=$1/.installed-$2 file=$3
  shift 3
  make_venv "$venv"
  # An editable install names the checkout, so moving it counts as a change.
  local state
  state=$(echo "$PWD $*" | cat - "$file" | sha256sum)
  [[ -f $stamp && $(<"$stamp") == "$state" ]] && return 0
  say "Installing $file into $venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
  echo "$state" >"$stamp"
}

# Usage: install_arrow PYTHON
# Debian 12 has no Arrow, so unless one is installed, cmake/arrow.cmake uses that in Apache's wheel.
install_arrow() {
  local folder=.cache/arrow pin=scripts/packages/arrow
  if pkg-config --atleast-version=27 parquet || cmp -s $pin $folder/.installed; then return 0; fi
  say "Installing $pin into $folder"
  rm -rf $folder
  "$1" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
    --only-binary :all: --target $folder --requirement $pin
  cp $pin $folder/.installed
}

# Usage: install_programs NAME PACKAGE...
# Puts conda-forge's builds in .cache/NAME, and on the PATH.
install_programs() {
  local prefix=$PWD/.cache/$1
  shift
  if [[ ! -d $prefix/bin ]]; then
    command -v micromamba >/dev/null || { say "Put micromamba on the PATH, to install $*"; return 1; }
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  fi
  PATH=$prefix/bin:$PATH
}

# Runs a command in a network that has only loopback.
isolated() {
  local as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  unshare --net "${as_root[@]}" sh -c 'ip link set lo up && exec "$@"' - "$@"
}

# Usage: build_sanitized PRESET TARGET...
build_sanitized() {
  local preset=$1
  shift
  scripts/build --tests
  install_packages clang-14 libclang-rt-14-dev llvm-14
  install_python .venv tests tests/requirements.txt --requirement tests/requirements.txt
  cmake --preset "$preset" --log-level=WARNING >/dev/null
  cmake --build "build/$preset" --parallel "$(nproc)" --target "$@"
  export ASAN_OPTIONS=allocator_may_return_null=1
  export UBSAN_OPTIONS=print_stacktrace=1
  export TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0:suppressions=$PWD/tests/sanitizers/tsan-suppressions.txt
}

# Starts a daemon that ends with the calling script, and sets $address.
start_daemon() {
  coproc daemon { exec build/bin/feedline serve --listen 127.0.0.1:0 --exit-with-stdin "$@"; }
  local line
  read -r line <&"${daemon[0]}"
  address=${line#listening on }
  trap 'kill "$daemon_PID" 2>/dev/null && wait' EXIT
}

# Usage: await_port PORT LOG
await_port() {
  for _ in {1..300}; do (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && return 0 || sleep 0.1; done
  cat "$2"
  return 1
}

# Usage: start_minio FOLDER
# For the tests, inside `isolated`. The caller must end the job.
start_minio() {
  export AWS_EC2_METADATA_DISABLED=true FEEDLINE_TEST_S3_SERVER=127.0.0.1:9000
  MINIO_ROOT_USER=the-access-key MINIO_ROOT_PASSWORD=the-secret-key MINIO_UPDATE=off MINIO_BROWSER=off \
    MINIO_DOMAIN=s3.localhost \
    minio server --certs-dir "$1/certs" --address $FEEDLINE_TEST_S3_SERVER "$1/s3" &>"$1/s3.log" &
  await_port 9000 "$1/s3.log"
}

# Usage: install_tensorflow [VENV REQUIREMENTS]
# TensorFlow lives in an environment of its own, with the client beside it. Sets $peer_python.
install_tensorflow() {
  local venv=${1:-.cache/peers} requirements=${2:-bench/requirements.txt}
  install_python "$venv" tensorflow "$requirements" --requirement "$requirements" --editable client/python
  peer_python=$venv/bin/python
  export TF_CPP_MIN_LOG_LEVEL=3 CUDA_VISIBLE_DEVICES= NO_GCE_CHECK=true
}

# PyTorch, JAX and a Hugging Face tokenizer, with the client. Sets $frameworks_python.
install_frameworks() {
  local requirements=tests/frameworks/requirements.txt
  # PyPI's build of PyTorch needs CUDA.
  (install_programs frameworks python=3.11 pip pytorch-cpu=2.13 'torchvision=0.28=cpu*')
  install_python .cache/frameworks frameworks $requirements --root-user-action=ignore \
    --requirement $requirements --editable client/python
  frameworks_python=$PWD/.cache/frameworks/bin/python
  export HF_HOME=$PWD/.cache/huggingface HF_HUB_DISABLE_TELEMETRY=1
  "$frameworks_python" -c 'import huggingface_hub as hub
hub.hf_hub_download("google-bert/bert-base-uncased", "tokenizer.json")'
  export HF_HUB_OFFLINE=1
}

# The frameworks, with torchaudio, soundfile, soxr and a speech synthesizer.
install_audio_peers() {
  local list=tests/frameworks/audio.txt
  install_packages espeak-ng iproute2
  install_frameworks
  install_python .cache/frameworks audio $list --root-user-action=ignore --requirement $list
  # PyPI's torchaudio has extensions that need CUDA. Its transforms are Python, and run without them.
  rm -f .cache/frameworks/lib/python3.*/site-packages/torchaudio/lib/*.so
}

# Usage: run_cpp_example PREFIX
# Builds it there, against what is installed there, and checks that it learns.
run_cpp_example() (
  cp -r examples/cpp "$1/example"
  cmake -S "$1/example" -B "$1/example/build" -DCMAKE_PREFIX_PATH="$1" \
    -DCMAKE_BUILD_TYPE=Release --log-level=WARNING >/dev/null
  cmake --build "$1/example/build" >/dev/null
  start_daemon --data-root /usr/share/datasets/fashion-mnist --log-level=warning
  output=$("$1/example/build/trainer" "$address" examples/cpp/fashion_mnist.txtpb)
  echo "$output"
  [[ $output == "60000 examples"*" "[789][0-9][.%]* ]]
)

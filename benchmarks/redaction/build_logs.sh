#!/usr/bin/env bash
# Builds and tests real projects, and keeps what each prints in FOLDER/tuning or FOLDER/held-out.
# Usage: build_logs.sh FOLDER. A log that is there already is kept. SOURCE is where to clone from.
set -euo pipefail
mkdir -p "$1"/{tuning,held-out,work}
folder=$(cd "$1" && pwd)
source=${SOURCE:-'https://github.com/%s/%s'}

build() {
  local set=$1 owner=$2 name=$3 tag=$4 script=$5
  local log=$folder/$set/$name.log work=$folder/work/$name
  [ -e "$log" ] && return
  echo "building $owner/$name $tag" >&2
  rm -rf "$work"
  git -c advice.detachedHead=false clone --quiet --branch "$tag" "$(printf "$source" "$owner" "$name")" "$work"
  # A failing test prints source code and values, which is text worth measuring on.
  (cd "$work" && bash -c "$script") > "$work.log" 2>&1 || echo "$name ended with status $?" >&2
  mv "$work.log" "$log"
  rm -rf "$work"
}

pip='python3 -m venv .venv && . .venv/bin/activate && pip install -v'
npm='npm install --ignore-scripts --no-audit --loglevel http && FORCE_COLOR=1 MOCHA_COLORS=1 npm test'
cargo='cargo test --offline -v --color always'
build tuning oauthlib oauthlib v3.3.1 "$pip '.[rsa,signedtoken,signals]' pytest && pytest -v --color=yes"
build tuning expressjs session v1.18.2 "$npm"
build tuning RazrFalcon xmlparser v0.13.6 "$cargo"
build tuning golang-jwt jwt v5.2.2 'go build -x ./... && go test -v ./...'
build tuning DaveGamble cJSON v1.7.18 'make all test'
build held-out pallets itsdangerous 2.2.0 "$pip . pytest freezegun && pytest -v --color=yes"
build held-out jshttp basic-auth v2.0.1 "$npm"
build held-out RazrFalcon pico-args v0.5.0 "$cargo"
build held-out joho godotenv v1.5.1 'go build -x ./... && go test -v ./...'
build held-out lua lua v5.4.8 'make MYLIBS=-ldl MYCFLAGS=-DLUA_USE_LINUX && cd testes && ../lua -e_U=true all.lua'

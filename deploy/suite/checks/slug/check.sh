#!/bin/sh
set -e
[ "$(sh slug.sh 'Hello World')" = hello-world ]
[ "$(sh slug.sh 'One Two Three')" = one-two-three ]

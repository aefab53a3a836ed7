#!/bin/sh
got=$(sh mean.sh 2 4 9)
[ "$got" = 5 ] || { echo "FAIL: the mean of 2 4 9 is 5, not $got"; exit 1; }
echo PASS

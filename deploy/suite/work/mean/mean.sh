#!/bin/sh
# Prints the mean of its arguments.
sum=0
for n in "$@"; do sum=$((sum + n)); done
echo $((sum / 2))

#!/bin/sh
# Drives kcat. See README.md.
set -eu

command=$1
if [ "$command" = version ]; then
  kcat -V | sed -n 's/^Version \([^ ]*\) .*librdkafka \([^ ]*\) .*/\1, librdkafka \2/p'
  exit
fi
bootstrap=$2
shift 2

case $command in
create)
  # kcat has no admin client, but asking for a topic makes the broker create it.
  for topic; do kcat -b "$bootstrap" -m 60 -L -t "$topic" >&2; done
  ;;
list)
  listing=$(kcat -b "$bootstrap" -m 60 -L)
  echo "$listing" | sed -n 's/^  topic "\(.*\)" with .*/\1/p'
  ;;
produce)
  records=$(cat)
  echo "$records" | cut -d' ' -f1,2 | sort -u | while read -r topic partition; do
    echo "$records" | grep "^$topic $partition " | cut -d' ' -f3,4 |
      kcat -b "$bootstrap" -P -t "$topic" -p "$partition" -K ' ' -z gzip
  done
  ;;
consume)
  # kcat takes over this process, and is told to end when the input closes.
  exec 3<&0
  (cat <&3 >/dev/null && kill $$) &
  exec kcat -b "$bootstrap" -u -f '%t %p %o %k %s\n' -X auto.offset.reset=earliest -X auto.commit.interval.ms=200 -G "$@"
  ;;
*) exit 2 ;;
esac

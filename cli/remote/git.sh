# shellcheck shell=sh
# The release gate's use of git. It is compiled into ezaf, and runs in a jail with its input and
# output in $JOB. Refs are listed as "NAME VALUE", and changes to them as "NAME OLD NEW".
#
# ezaf chooses the function, as $0, and $GIVEN, the one other folder that the jail may read. All in
# $JOB comes from ezaf-stage and is hostile: the function's arguments too, one on each line of args.
set -eu
export LC_ALL=C GIT_NO_REPLACE_OBJECTS=1

die() {
	echo "$*" >&2
	exit 1
}

command -v git >/dev/null || die "git is not installed"

git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 "$@"
}

# Has git use an empty repository, so that no hostile setting applies. FORMAT
enter_clean() {
	GIT_DIR=$(mktemp -d "$JOB/git.XXXXXX")
	export GIT_DIR
	git init -q --bare --template= --object-format="$1"
}

# The value of a ref here, or "-".
value_of() {
	git symbolic-ref -q "$1" || git show-ref --verify --hash "$1" 2>/dev/null || echo -
}

# Whether find(1) finds anything.
holds() {
	[ -n "$(find "$@" -print -quit 2>/dev/null)" ]
}

# FORMAT OBJECTS COMMON OWN
list_refs() {
	enter_clean "$1"
	echo "$2" >"$GIT_DIR/objects/info/alternates"
	for part in "$3/packed-refs" "$3/shallow" "$4/HEAD"; do
		if [ -f "$part" ]; then cat "$part" >"$GIT_DIR/${part##*/}"; fi
	done
	if [ -d "$3/refs" ]; then (cd "$3" && find refs -type f -exec cp --parents -t "$GIT_DIR" {} +); fi
	git for-each-ref --format='%(if)%(symref)%(then)%(else)%(refname) %(objectname)%(end)' \
		refs/heads refs/tags refs/notes refs/stash
	echo "HEAD $(value_of HEAD)"
}

# Lists the refs of a stage before and after, and packs what only the latter reach. COMMON OWN
snapshot() {
	set -- "$GIVEN/$1" "$GIVEN/$2"
	[ -f "$2/HEAD" ] || die "its HEAD is gone"
	[ ! -e "$1/reftable" ] || die "it keeps its refs in a reftable, which is not supported"
	# Git would wait on it until the job's time is up. These lead it anywhere in the tree.
	reach=$1
	if [ -e "$1/objects/info/alternates" ] || holds "$1/objects" -type l; then reach=$GIVEN; fi
	if holds "$reach/" "$2/" \( -xtype p -o -xtype c ! -lname /dev/null \); then
		die "it has a named pipe or a link to a device in it"
	fi
	if holds "$reach/" "$2/" -type d -executable ! -readable; then
		die "it has a folder that cannot be searched for named pipes"
	fi
	format=$(git config -f "$1/config" extensions.objectformat || echo sha1)
	[ -f before ] || list_refs "$format" "$1/objects" origin origin >before
	list_refs "$format" "$1/objects" "$1" "$2" >after
	{
		sed -n 's/^.* \([0-9a-f]\{40,\}\)$/\1/p' after
		sed -n 's/^.* \([0-9a-f]\{40,\}\)$/\1/p' before |
			git cat-file --batch-check | sed -n '/ missing$/!s/^\([^ ]*\) .*/^\1/p'
	} | git pack-objects -q --revs --threads=1 --stdout >pack
}

# Says what is in the pack, from its own bytes. FORMAT WANT-OBJECTS
inspect() {
	ulimit -f 8388608
	enter_clean "$1"
	git index-pack --stdin <pack >/dev/null
	if [ "$2" = yes ]; then git cat-file --batch-all-objects --batch >objects; fi
	git cat-file --batch-all-objects --batch-check >all
	sed -n 's/ commit .*//p' all >ids
	# Children first. Git's own walk would need the history.
	head -n 1000 ids | while read -r id; do
		echo "$id $id"
		git cat-file commit "$id" | sed -n "/^\$/q; s/^parent \([0-9a-f]\{40,\}\)\$/$id \1/p"
	done | tsort | grep -Fxf ids | while read -r id; do
		printf '%s %s\n' "$id" "$(git cat-file commit "$id" | sed '1,/^$/d' | head -n 1)"
	done >commits
	if [ -n "$GIVEN" ]; then echo "$GIVEN/objects" >"$GIT_DIR/objects/info/alternates"; fi
	git diff-tree --stdin -r -c -z --root --no-renames --no-commit-id <ids >paths || rm paths
}

new_ids() {
	sed -n 's/^.* \([0-9a-f]\{40,\}\)$/\1/p' "$JOB/refs"
}

must_be_releasable() {
	case $1 in
	HEAD | refs/heads/* | refs/tags/* | refs/notes/* | refs/stash) ;;
	*) die "$1 is not a ref that a release changes" ;;
	esac
}

# Whether the workspace's repository can take the pack and the refs. Changes nothing.
check() (
	if [ ! -e .git ]; then
		cd "$(mktemp -d)"
		git init -q --template= --object-format="$1"
		fresh=yes
	fi
	while read -r name old new; do
		must_be_releasable "$name"
		git check-ref-format --allow-onelevel "$name" || die "$name is no name for a ref"
		now=$(value_of "$name")
		[ "$now" = "$old" ] || [ "$now" = "$new" ] || [ "${fresh:-}$name" = yesHEAD ] ||
			die "$name is at $now here, but was at $old when the run began"
		[ ! -e "$(git rev-parse --git-path "$name.lock")" ] || die "git has $name locked"
		if [ "$now" != "$new" ] && [ "$name" != "$(value_of HEAD)" ] &&
			git worktree list --porcelain | grep -qxF "branch $name"; then
			die "$name is checked out in another worktree"
		fi
	done <"$JOB/refs"
	[ ! -e "$(git rev-parse --git-path index.lock)" ] || die "git has the index locked"
	GIT_ALTERNATE_OBJECT_DIRECTORIES=$(git rev-parse --git-path objects)
	GIT_OBJECT_DIRECTORY=$(mktemp -d)
	export GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_OBJECT_DIRECTORY
	git index-pack --strict --stdin <"$JOB/pack" >/dev/null
	new_ids | git rev-list --objects --quiet --stdin --not --all
)

head_tree() {
	git rev-parse -q --verify 'HEAD^{tree}' || git hash-object -t tree /dev/null
}

# Adds the objects, moves the refs in one transaction, and has the index follow HEAD. FORMAT
apply() {
	check "$1"
	[ -e .git ] || git init -q --object-format="$1"
	was=$(head_tree)
	if [ "$(wc -c <"$JOB/pack")" -gt 44 ]; then git index-pack --stdin <"$JOB/pack" >/dev/null; fi
	updates=$(while read -r name old new; do
		must_be_releasable "$name"
		if [ "$name" = HEAD ] || [ "$(value_of "$name")" = "$new" ]; then continue; fi
		case $old.$new in
		-.*) echo "create $name $new" ;;
		*.-) echo "delete $name $old" ;;
		*) echo "update $name $new $old" ;;
		esac
	done <"$JOB/refs")
	if [ -n "$updates" ]; then
		echo "$updates" | git update-ref -m 'ezaf release' --create-reflog --no-deref --stdin
	fi
	head=$(sed -n 's/^HEAD .* //p' "$JOB/refs")
	case $head in
	'') ;;
	refs/*) git symbolic-ref -m 'ezaf release' HEAD "$head" ;;
	*) git update-ref -m 'ezaf release' --no-deref HEAD "$head" ;;
	esac
	git diff-tree -r --no-renames --ignore-submodules=none "$was" "$(head_tree)" |
		sed 's/^:[0-7]* \([0-7]*\) [0-9a-f]* \([0-9a-f]*\) [A-Z]/\1 \2/' |
		git update-index --index-info
}

# Which of the paths git ignores, and which it tracks all the same. Each list has NULs.
ignored() {
	git ls-files -z >"$JOB/tracked" 2>/dev/null || { enter_clean sha1 && export GIT_WORK_TREE=.; }
	git check-ignore --no-index -z --stdin <"$JOB/paths" >"$JOB/ignored" || [ $? = 1 ]
}

# Compares the numbered files in a/ and b/. [BINARY]
compare() {
	git diff --no-index --no-renames --no-ext-diff --no-color ${1:+--binary} a b >"$JOB/patch" ||
		[ $? = 1 ]
}

while IFS= read -r word; do set -- "$@" "$word"; done <"$JOB/args"
"$0" "$@"

package program

// files are the shell's builtins and the tools that work on files and text.
func files() []Program {
	return []Program{
		{Names: ": true false exit return break continue shift unset shopt sleep wait read mapfile readarray getopts trap alias " +
			"unalias cd pushd popd dirs type hash help history jobs disown fg bg ulimit umask let times clear tput reset expr bc " +
			"cal yes sync tty stty deactivate compgen complete factor getconf locale test [ basenc numfmt", Else: Inert},
		{Names: "echo printf", Else: Prints},
		{Names: "pwd basename dirname realpath readlink which seq nproc whoami id uname arch uuidgen printenv set", Else: Computes},
		{Names: "mktemp", Valued: "-p -t --suffix", Else: Computes},
		{Names: "date", Valued: "-d -r -f --date", Rules: []Rule{{"-s|--set", Administers}}, Else: Computes},

		{Names: "ls ll la dir vdir tree eza exa lsd stat file du dust ncdu lsattr getfacl namei whereis locate", Else: Lists},
		{Names: "wc cksum md5sum md5 shasum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cmp cloc tokei scc", Else: Measures},
		{Names: "cat tac nl rev less more bat batcat zcat bzcat xzcat zstdcat zless strings od hexdump expand unexpand fold fmt " +
			"column paste join comm diff diff3 sdiff colordiff delta difft pr look readelf objdump nm ldd otool size xmllint " +
			"pdftotext pdfinfo exiftool identify ffprobe glow csvlook csvcut csvstat xsv qsv uniq xxd", Else: Shows},
		{Names: "head tail", Valued: "-n -c --lines --bytes", Else: Shows},
		{Names: "cut", Valued: "-d -f -c -b", Else: Shows},
		{Names: "sort shuf iconv", Valued: "-k -t -S -T", Output: "-o --output", Else: Shows},
		{Names: "base64 base32", Valued: "-w -b", Output: "-o", Else: Shows},
		{Names: "tr envsubst", Else: Computes},
		{
			Names:  "grep egrep fgrep zgrep rg ag ack ugrep",
			Valued: "-e -f -m -A -B -C -g -t --regexp --file --include --exclude --exclude-dir --glob --iglob --type --max-count --pre --context",
			Rules:  []Rule{{"--pre", Unclear}},
			Else:   Filters,
		},
		{Names: "jq gojq jaq", Valued: "-f --arg --argjson --indent --from-file", Else: Filters},
		{Names: "yq", Valued: "-o -p", Rules: []Rule{{"-i|--inplace|--in-place", Formats}, {"e|eval|ea|eval-all", Filters}}, Else: Filters},
		{Names: "sed gsed", Valued: "-e -f --expression --file", Else: EditsStream},
		{Names: "awk gawk mawk nawk", Valued: "-F -v -f -i", Else: Awk},
		{Names: "find gfind fd fdfind", Else: Finds},

		{Names: "mkdir mkfifo", Valued: "-m --mode", Else: Creates},
		{Names: "touch", Valued: "-d -t -r", Else: Creates},
		{Names: "tee sponge", Else: Overwrites},
		{Names: "truncate fallocate", Valued: "-s -r -l --size", Else: Overwrites},
		{Names: "sudoedit dos2unix unix2dos strip vi vim nvim nano ed ex emacs sd rename setfacl", Valued: "-c -m", Else: Formats},
		{Names: "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd pigz", Rules: []Rule{{"-c|--stdout|-l|-t", Shows}}, Else: Formats},
		{Names: "patch", Valued: "-p -i", Chdir: "-d", Output: "-o", Else: Builds},
		{Names: "split csplit", Else: Builds},
		{Names: "chmod chown chgrp chattr", Else: Permits},
		{Names: "rm unlink rmdir srm rimraf del-cli trash trash-put", Else: Removes},
		{Names: "shred wipe", Valued: "-n -s", Else: Removes},
		{Names: "cp ditto", Valued: "-t -S --target-directory", Else: Copies},
		{Names: "install", Valued: "-m -o -g -t", Rules: []Rule{{"-d", Creates}}, Else: Copies},
		{Names: "mv", Valued: "-t -S --target-directory", Else: Moves},
		{Names: "ln", Valued: "-t", Else: Links},
		{Names: "dd", Else: CopiesBlocks},
		{Names: "tar gtar bsdtar", Valued: "-f -C -T -X -I --file --directory --exclude --transform", Else: Archives},
		{Names: "zip unzip zipinfo 7z 7za", Valued: "-d -x -P", Else: Archives},
		{Names: "rsync", Valued: "-e -f --rsh --exclude --include --filter --exclude-from --chmod", Dry: "-n --list-only", Else: Syncs},
		{Names: "scp", Valued: "-i -P -o -F -J -l -c", Else: Syncs},
	}
}

package program

const (
	grepOptions = "-e -f -m -A -B -C -g -t --regexp --file --include --exclude --exclude-dir --glob --iglob --type --max-count --pre --context"
	sortOptions = "-k -t -S -T"
)

// files are the shell's builtins and the tools that work on files and text.
var files = []Program{
	{Names: ": true false exit return break continue shift unset shopt sleep wait read mapfile readarray getopts trap alias " +
		"unalias cd pushd popd dirs type hash help history jobs disown fg bg ulimit umask let times clear tput reset expr bc " +
		"cal yes sync tty stty deactivate compgen complete factor getconf locale basenc numfmt", Else: Inert},
	{Names: "test [", Prints: Verdict, Else: Inert},
	{Names: "echo", Else: Echo},
	{Names: "printf", Else: Printf},
	{Names: "pwd", Prints: WorkingFolder, Else: Computes},
	{Names: "basename", Prints: BaseName, Else: Computes},
	{Names: "dirname", Prints: DirName, Else: Computes},
	{Names: "realpath readlink", Prints: RealPath, Else: Computes},
	{Names: "which", Prints: ProgramPath, Else: Computes},
	{Names: "seq nproc whoami id uname arch uuidgen", Prints: Number, Else: Computes},
	{Names: "printenv", Prints: Variables, Else: Computes},
	{Names: "set", Prints: AllVariables, Else: Computes},
	{Names: "mktemp", Valued: "-p -t --suffix", Prints: TempName, Else: Computes},
	{Names: "date", Valued: "-d -r -f --date", Prints: Number, Rules: []Rule{{"-s|--set", Administers}}, Else: Computes},
	{Names: "tr", Else: Computes},
	{Names: "envsubst", Prints: Template, Else: Computes},

	{Names: "ls", Prints: FileNames, Else: Lists},
	{Names: "tree", Output: "-o", Else: Lists},
	{Names: "ll la dir vdir eza exa lsd stat file du dust ncdu lsattr getfacl namei whereis locate", Else: Lists},
	{Names: "wc", Prints: Number, Else: Measures},
	{Names: "cksum md5sum md5 shasum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cmp cloc tokei scc", Else: Measures},
	{Names: "cat", Prints: Content, Else: Shows},
	{Names: "zcat", Prints: Rewritten, Else: Shows},
	{Names: "tac", Prints: Reordered, Else: Shows},
	{Names: "nl rev less more bat batcat bzcat xzcat zstdcat zless strings od hexdump expand unexpand fold fmt " +
		"column paste join comm diff diff3 colordiff delta difft pr look readelf objdump nm ldd otool size " +
		"pdfinfo identify ffprobe glow csvlook csvcut csvstat", Else: Shows},
	{Names: "sdiff xsv qsv", Output: "-o --output", Else: Shows},
	{Names: "xmllint", OneDash: true, Output: "-o --output", Else: Shows},
	{Names: "uniq", Valued: "-f -s -w --skip-fields --skip-chars --check-chars", Roles: "file output", Prints: Reordered, Else: Shows},
	{Names: "xxd", OneDash: true, Valued: "-c -g -l -s -o -n -R -cols -len -seek -groupsize -name", Roles: "file output", Else: Shows},
	{Names: "pdftotext", OneDash: true, Valued: "-f -l -r -x -y -W -H -enc -eol -opw -upw -fixed", Roles: "file output", Else: Shows},
	{Names: "exiftool", OneDash: true, Rules: []Rule{{"-overwrite_original*", Formats}}, Else: Shows},
	{Names: "head tail", Valued: "-n -c --lines --bytes", Prints: Excerpt, Else: Shows},
	{Names: "cut", Valued: "-d -f -c -b", Prints: Fields, Else: Shows},
	{Names: "sort", Valued: sortOptions, Output: "-o --output", Prints: Reordered, Else: Shows},
	{Names: "shuf iconv", Valued: sortOptions, Output: "-o --output", Else: Shows},
	{Names: "base64 base32", Valued: "-w -b", Output: "-o", Else: Shows},
	{Names: "grep", Valued: grepOptions, Prints: Excerpt, Else: Filters},
	{Names: "egrep fgrep zgrep ugrep", Valued: grepOptions, Else: Filters},
	{Names: "rg ag ack", Valued: grepOptions, Rules: []Rule{{"--pre", Unclear}}, Else: Filters | Recursive},
	{Names: "jq gojq jaq", Valued: "--arg --argjson --indent", Script: "-f --from-file", Language: JQ, Else: Filters},
	{Names: "yq", Valued: "-o -p", Script: "--from-file", Language: JQ, Roles: "text file", Rules: []Rule{
		{"e|eval|ea|eval-all -i|--inplace|--in-place", Formats}, {"-i|--inplace|--in-place", Formats}, {"e|eval|ea|eval-all", Filters},
	}, Else: Filters},
	{Names: "sed gsed", Code: "-e --expression", Script: "-f --file", Prints: Rewritten, Else: Sed},
	{Names: "awk gawk mawk nawk", Valued: "-F -v -i", Script: "-f", Else: Awk},
	{Names: "find gfind", Else: Find},
	{Names: "fd fdfind", Else: Fd},

	{Names: "mkdir mkfifo", Valued: "-m --mode", Else: Creates},
	{Names: "touch", Valued: "-d -t -r", Else: Creates},
	{Names: "tee", Prints: Input, Else: Overwrites},
	{Names: "sponge", Else: Overwrites},
	{Names: "truncate fallocate", Valued: "-s -r -l --size", Else: Overwrites},
	{Names: "sudoedit dos2unix unix2dos strip vi vim nvim nano ed ex emacs setfacl", Valued: "-c -m", Else: Formats},
	{Names: "sd", Valued: "-f -n", Roles: "text text file", Else: Formats},
	{Names: "rename", Roles: "text file", Else: Formats},
	{Names: "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd pigz", Rules: []Rule{{"-c|--stdout|-l|-t", Shows}}, Else: Formats},
	{Names: "patch", Valued: "-p -i", Chdir: "-d", Output: "-o", Else: Builds | Patches},
	{Names: "split csplit", Else: Builds},
	{Names: "chmod", Else: Permits | SetsMode},
	{Names: "chown chgrp chattr", Else: Permits},
	{Names: "rm unlink srm", Else: Removes},
	{Names: "rimraf del-cli trash trash-put", Else: Removes | Recursive},
	{Names: "rmdir", Else: RemovesEmpty},
	{Names: "shred wipe", Valued: "-n -s", Else: Removes},
	{Names: "cp ditto", Valued: "-t -S --target-directory", Else: Copies},
	{Names: "install", Valued: "-m -o -g -t", Rules: []Rule{{"-d", Creates}}, Else: Copies},
	{Names: "mv", Valued: "-t -S --target-directory", Else: Moves},
	{Names: "ln", Valued: "-t", Else: Links},
	{Names: "dd", Else: CopiesBlocks},
	{Names: "tar gtar bsdtar", Valued: "-f -C -T -X -I --file --directory --exclude --transform", Rules: []Rule{
		{"--remove-files", Tar | DeletesSource},
	}, Else: Tar},
	{Names: "zip", Valued: "-d -x -P", Rules: []Rule{{"-m|--move", Packs | DeletesSource}}, Else: Packs},
	{Names: "unzip", Valued: "-d -x -P", Rules: []Rule{{"-l|-t|-p|-v|-Z", ListsArchive}}, Else: Unpacks},
	{Names: "zipinfo", Valued: "-x", Else: ListsArchive},
	{Names: "7z 7za 7zz", OneDash: true, Rules: []Rule{
		{"a|u -sdel", Packs | DeletesSource}, {"a|u|d|rn", Packs}, {"x|e", Unpacks}, {"*", ListsArchive},
	}, Else: ListsArchive},
	{Names: "rsync", Valued: "-e -f --rsh --exclude --include --filter --exclude-from --chmod", Dry: "-n --list-only", Else: Syncs},
	{Names: "scp", Valued: "-i -P -o -F -J -l -c", Else: Syncs},
}

package program

// system is the machine itself: processes, services, disks, users, network and packages.
var system = []Program{
	{Names: "ps top htop btop free uptime vmstat iostat mpstat sar df lsof ss netstat lsblk blkid lscpu lsusb lspci lsmod lshw " +
		"findmnt mountpoint w who last lastlog groups getent pstree pmap nvidia-smi sw_vers lsb_release man info apropos tldr " +
		"dmidecode sensors smartctl pvs vgs lvs lvdisplay vgdisplay pvdisplay iptables-save atq getenforce apt-cache dpkg-query " +
		"systemd-analyze vm_stat system_profiler pkg-config tcpdump", Else: Inspects},
	{Names: "ping ping6 dig nslookup host traceroute tracepath mtr whois ssh-keyscan", Remote: true, Else: Inspects},
	{Names: "pgrep pidof", Prints: ProcessIDs, Else: Computes},
	{Names: "kill", Valued: "-s --signal", OneDash: true, Else: Signals},
	{Names: "pkill killall", Valued: "-s --signal", OneDash: true, Rules: []Rule{{"-u|-U|--user !-0", Halts}}, Else: Signals},
	{Names: "fuser", Rules: []Rule{{"-k", Signals}}, Else: Inspects},
	{Names: "dmesg", Rules: []Rule{{"-C|-c|--clear", Destroys}}, Else: Inspects},
	{Names: "journalctl", Rules: []Rule{{"--vacuum*|--rotate", Destroys}}, Else: Inspects},
	{Names: "hostname", Prints: Number, Rules: []Rule{{"*", Administers}}, Else: Computes},
	{Names: "hostnamectl timedatectl localectl loginctl resolvectl", Rules: []Rule{{"set-*|terminate-*|kill-*", Administers}}, Else: Inspects},

	{Names: "systemctl", Valued: "-t -p -n -o -H --type --state --property", Rules: []Rule{
		{"status|show|cat|list-*|is-*|get-default|help", Inspects},
		{"start|daemon-reload|reset-failed", Builds},
		{"enable|edit|set-*|link|unmask", Administers},
		{"*", Halts},
	}, Else: Inspects},
	{Names: "service rc-service", Rules: []Rule{{"* status", Inspects}, {"* start", Builds}, {"* *", Halts}}, Else: Inspects},
	{Names: "launchctl", Rules: []Rule{{"list|print*|blame", Inspects}}, Else: Administers},
	{Names: "supervisorctl pm2 monit", Rules: []Rule{
		{"status|list|ls|logs|tail|show|describe|summary|jlist", Inspects}, {"start", Builds},
	}, Else: Halts},
	{Names: "nginx apachectl apache2ctl httpd haproxy sshd", Valued: "-c -s -k", Rules: []Rule{
		{"-t|-T|-v|-V|-S", Inspects}, {"configtest|status", Inspects}, {"-s|-k", Halts}, {"stop|restart|graceful*", Halts},
	}, Else: Builds},
	{Names: "shutdown reboot halt poweroff init telinit kexec killall5", Else: Halts},
	{Names: "crontab", Valued: "-u", Rules: []Rule{{"-r", Destroys}, {"-l", Inspects}}, Else: Administers},
	{Names: "sysctl", Rules: []Rule{{"-w|-p|--system", Administers}, {"... *=*", Administers}}, Else: Inspects},
	{Names: "modprobe insmod rmmod setenforce swapoff swapon umount update-grub grub-install update-alternatives update-rc.d " +
		"chkconfig atrm csrutil spctl nvram ifdown iptables-restore losetup tune2fs resize2fs lvextend lvcreate", Else: Administers},
	{Names: "mount", Rules: []Rule{{"*", Administers}, {"-a", Administers}}, Else: Inspects},
	{Names: "defaults", Rules: []Rule{{"read*|find|domains", Inspects}}, Else: Administers},

	{Names: "mkfs mkfs.* mke2fs mkswap", Else: FormatsDisk},
	{Names: "newfs blkdiscard lvremove vgremove pvremove lvreduce pvcreate", Else: DestroysService},
	{Names: "fsck fsck.* e2fsck xfs_repair", Dry: "-n -N", Else: Administers},
	{Names: "wipefs", Dry: "-n --no-act", Rules: []Rule{{"-a|--all|-o", DestroysService}}, Else: Inspects},
	{Names: "fdisk sfdisk gdisk sgdisk cfdisk parted", Rules: []Rule{
		{"... mk*|rm|resize*", DestroysService}, {"-Z|-z|--zap*|--delete", DestroysService}, {"-l|--list|-p|--print", Inspects}, {"... print", Inspects},
	}, Else: DestroysService},
	{Names: "diskutil", Rules: []Rule{{"list|info", Inspects}, {"... *rase*|partition*|delete*|zero*", DestroysService}}, Else: Administers},
	{Names: "zfs zpool btrfs", Rules: []Rule{
		{"... destroy|delete|rollback|labelclear", DestroysService}, {"... list|status|get|show|df|usage|iostat|history|diff", Inspects}, {"... snapshot", Adds},
	}, Else: Administers},
	{Names: "cryptsetup mdadm nvme hdparm", Rules: []Rule{{"status|luksDump|list|smart-log", Inspects}, {"--detail|--examine|-I", Inspects}}, Else: DestroysService},
	{Names: "virsh vboxmanage multipass lxc incus limactl", Rules: []Rule{
		{"... destroy|undefine|delete|purge|unregistervm|vol-delete", Destroys},
	}, Else: ByVerbs},

	{Names: "useradd adduser usermod userdel deluser groupadd groupmod groupdel gpasswd passwd chpasswd chsh chage visudo " +
		"setcap dscl ssh-copy-id", Else: Grants},
	{Names: "iptables ip6tables", Valued: "-t", Rules: []Rule{{"-L|-S|-C|--list*", Inspects}}, Else: Administers},
	{Names: "nft ufw pfctl", Rules: []Rule{{"list|status|show", Inspects}, {"-s !-d !-f !-F", Inspects}}, Else: Administers},
	{Names: "firewall-cmd", Rules: []Rule{{"--list*|--get*|--state|--query* !--add* !--remove* !--set*", Inspects}}, Else: Administers},
	{Names: "ip route ifconfig nmcli tc wg wg-quick tailscale", OneDash: true, Rules: []Rule{
		{"netns exec *", Runs}, {"... add|del|delete|set|flush|replace|change|down|up|modify|logout|funnel", Administers},
	}, Else: Inspects},

	{Names: "apt apt-get aptitude yum dnf zypper apk snap flatpak port winget choco", Valued: "-o -t", Dry: "-s --simulate", Rules: []Rule{
		{"list|search|show|info|policy|check-update|provides", Inspects},
		{"remove|purge|erase|del|autoremove|uninstall|dist-upgrade|full-upgrade", Administers},
	}, Else: Builds},
	{Names: "dpkg rpm pacman", Rules: []Rule{{"-r|-P|-e|-R|--remove|--purge|--erase", Administers}, {"-i|-S|-U|--install !-q", Builds}}, Else: Inspects},
	{Names: "brew", Rules: []Rule{
		{"list|ls|info|search|outdated|doctor|deps|config", Inspects}, {"uninstall|remove|rm", Administers}, {"bundle cleanup -f|--force", Administers},
		{"shellenv", SetsUp},
	}, Else: Builds},
}

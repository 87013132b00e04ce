package program

// frameworks is web frameworks' own commands, ORMs and migration tools.
var frameworks = []Program{
	{Names: "rails manage.py django-admin artisan flask", Valued: "-e", Rules: []Rule{
		{"credentials:show|credentials:edit", Reveals}, {"runner|r", Unclear}, {"shell -c|--command", Unclear},
		{"flush|reset_db", DestroysService}, {"migrate * zero", Destroys}, {"createsuperuser|changepassword", Grants},
		{"showmigrations|sqlmigrate|check|routes|db:migrate:status|db:version", Inspects}, {"test", Builds | RunsTests}, {"generate|g", Builds},
	}, Else: RunsTasks | UsesDatabase},
}

package api

import "net/http"

func (a *api) consoleRoutes() []*route {
	g := a.gate
	return []*route{
		op("POST /v1/sign-in-links", person, "Make a one-time link to the console; an admin may invite others", withBody(g.SignInLink)).answers(http.StatusCreated),
	}
}

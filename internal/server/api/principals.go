package api

import "net/http"

func (a *api) principalRoutes() []*route {
	return []*route{
		op("GET /v1/me", anyone, "Get the caller", noInput(a.Identity.Me)),
		list("GET /v1/principals", person, "List people and agents", withBody(a.Identity.Principals)),
		op("POST /v1/principals", admin, "Add a person or an agent", withBody(a.Identity.AddPrincipal)).answers(http.StatusCreated),
		op("PUT /v1/principals/{name}", admin, "Replace what describes a principal", byIDWithBody(a.Identity.UpdatePrincipal)),
		op("POST /v1/principals/{name}/rotate", admin, "Replace a token; a person may also replace their own", byID(a.Identity.RotateToken)),
		op("POST /v1/principals/{name}/revoke", admin, "Take a principal's access away", byID(a.Identity.Revoke)),
		op("POST /v1/principals/{name}/offboard", admin, "Revoke a person and put a successor in their place, or only say what that would do", byIDWithBody(a.Identity.Offboard)),
		op("POST /v1/sign-in-links", person, "Make a one-time link to the console; an admin may invite others", withBody(a.Identity.SignInLink)).answers(http.StatusCreated),
	}
}

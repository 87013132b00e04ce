package api

import "net/http"

func (a *api) principalRoutes() []*route {
	return []*route{
		op("GET /v1/me", anyone, "Get the caller", bare(a.identity.Me)),
		list("GET /v1/principals", person, "List people and agents", withBody(a.identity.Principals)),
		op("POST /v1/principals", admin, "Add a person or an agent", withBody(a.identity.AddPrincipal)).answers(http.StatusCreated),
		op("PUT /v1/principals/{name}", admin, "Replace what describes a principal", onID(a.identity.UpdatePrincipal)),
		op("POST /v1/principals/{name}/rotate", admin, "Replace a token; a person may also replace their own", byID(a.identity.RotateToken)),
		op("POST /v1/principals/{name}/revoke", admin, "Take a principal's access away", byID(a.identity.Revoke)),
		op("POST /v1/principals/{name}/offboard", admin, "Revoke a person and move their requests to a successor", onID(a.identity.Offboard)),
	}
}

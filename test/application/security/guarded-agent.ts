/** The demo agent behind JWTs that expire on the second, and sessions that are good while their file exists. */
import { existsSync } from "node:fs"
import { Auth } from "a2a-ledger"
import demo from "../../../src/cli/serve/demo.ts"

export default demo

export const options = {
  auth: [
    Auth.jwt({ jwks: JSON.parse(process.env.JWKS), issuer: "issuer", audience: "agent", clockTolerance: 0 }),
    Auth.custom(
      ({ "x-session": file }) =>
        file && existsSync(file) ? { subject: "issuer#ann", tenants: [""] } : undefined,
      { session: { apiKeySecurityScheme: { location: "header", name: "X-Session" } } }
    )
  ]
}

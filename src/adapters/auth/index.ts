/** The built-in ways to sign in, for the engine's `auth` option. */
export { type ApiKey, apiKeys } from "./api-keys.ts"
export { custom } from "./custom.ts"
export { jwt, type JwtOptions } from "./jwt.ts"

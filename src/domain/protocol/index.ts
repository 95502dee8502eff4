/** The A2A 1.0 data model. Each name is both a Schema and the type of what it decodes. */
export * from "./card.ts"
export * from "./requests.ts"
export * from "./security.ts"
export * from "./task.ts"

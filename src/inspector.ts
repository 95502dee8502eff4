/** `a2a-ledger/inspector`: a read-only web page on a store. Provide any store's layer; no engine is needed. */
export { type InspectorOptions, serveInspector } from "./transports/inspector/server.ts"

import { integer, maybe, toggle } from "./flags.ts"

export const inspectorPort = maybe(integer("inspector-port", "The inspector's port (a free one)", 0, 65535))

export const inspectorFlags = {
  inspector: toggle("inspector", "Show the store in a web page, on a loopback port of its own"),
  inspectorPort
}

/** What `#client-platform` is on Node. */
import type { ClientBinding } from "../../ports/client-transport.ts"

export { nodeSender as sender } from "../http/client-node.ts"

export const bindings: ReadonlyArray<ClientBinding> = []

/** What `#client-platform` is on Node. */
import * as Effect from "effect/Effect"
import type { ClientBinding } from "../../ports/client-transport.ts"
import { bindingNames } from "../operations.ts"

export { nodeSender as sender } from "../http/client-node.ts"

const lazyGrpc: ClientBinding = {
  protocolBinding: bindingNames.grpc,
  versions: ["1.0", "0.3"],
  open: (endpoint) =>
    Effect.flatMap(
      Effect.promise(() => import("../grpc/client.ts")),
      ({ grpcBinding }) => grpcBinding.open(endpoint)
    )
}

export const bindings: ReadonlyArray<ClientBinding> = [lazyGrpc]

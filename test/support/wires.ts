/** The client's bare transports, and each version that they speak. */
import { grpcBinding } from "../../src/transports/grpc/client.ts"
import { nodeSender } from "../../src/transports/http/client/node.ts"
import { jsonRpcBinding } from "../../src/transports/jsonrpc/client.ts"
import { restBinding } from "../../src/transports/rest/client.ts"
import { webSocketBinding } from "../../src/transports/websocket/client.ts"

export const bindings = {
  jsonrpc: jsonRpcBinding(nodeSender),
  rest: restBinding(nodeSender),
  grpc: grpcBinding,
  websocket: webSocketBinding
}

export const wires = Object.entries(bindings).flatMap(([binding, { versions }]) =>
  versions.map((version) => ({ binding, version }))
)

/** gRPC's server reflection, which tools such as grpcurl use in place of .proto files. It needs no credentials. */
import { createRegistry, type DescFile, toBinary } from "@bufbuild/protobuf"
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt"
import { status as Code } from "@grpc/grpc-js"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { Route, ServerCall } from "./call.ts"
import { rpcsIn } from "./rpcs.ts"
import { errorDetails, reflection } from "./wire/standard.ts"

const withImports = (file: DescFile): Array<DescFile> => [file, ...file.dependencies.flatMap(withImports)]

const notFound = { errorResponse: { errorCode: Code.NOT_FOUND, errorMessage: "Not found" } }

const describe = (file: DescFile | undefined) =>
  file
    ? {
        fileDescriptorResponse: {
          fileDescriptorProto: withImports(file).map(({ proto }) =>
            Buffer.from(toBinary(FileDescriptorProtoSchema, proto)).toString("base64")
          )
        }
      }
    : notFound

export const reflectionRoutes = (served: ReadonlyArray<DescFile>): Array<Route> => {
  // The error details are here so that tools can print them.
  const files = [...served, ...reflection, errorDetails].flatMap(withImports)
  const types = createRegistry(...files)
  const service = files.flatMap(({ services }) => services.map(({ typeName }) => ({ name: typeName })))

  /** A method or a field is found through its parent. */
  const fileOf = (symbol: string) =>
    (types.get(symbol) ?? types.get(symbol.slice(0, symbol.lastIndexOf("."))))?.file

  const answer = (request: Record<string, unknown>) => {
    const { listServices, fileByFilename, fileContainingSymbol, allExtensionNumbersOfType: type } = request
    if (listServices !== undefined) return { listServicesResponse: { service } }
    if (Predicate.isString(fileContainingSymbol)) return describe(fileOf(fileContainingSymbol))
    if (Predicate.isString(type) && types.getMessage(type)) {
      return { allExtensionNumbersResponse: { baseTypeName: type } }
    }
    return describe(files.find(({ proto }) => proto.name === fileByFilename))
  }

  return reflection.flatMap(rpcsIn).map(({ path, request, response }) => [
    path,
    Effect.fnUntraced(function* (call: ServerCall) {
      for (let asked = yield* call.next(request); asked; asked = yield* call.next(request)) {
        yield* call.send([
          response.encode({ validHost: asked.host, originalRequest: asked, ...answer(asked) })
        ])
      }
    })
  ])
}

/** gRPC's own messages: rich status, health and reflection. */
import { file_google_protobuf_any, file_google_protobuf_duration } from "@bufbuild/protobuf/wkt"
import { declare, oneof } from "./declare.ts"

export const status = declare({
  path: "google/rpc/status.proto",
  package: "google.rpc",
  imports: [file_google_protobuf_any],
  messages: { Status: { code: [1, "int32"], message: 2, details: [3, "Any[]"] } }
})

export const errorDetails = declare({
  path: "google/rpc/error_details.proto",
  package: "google.rpc",
  imports: [file_google_protobuf_duration],
  messages: {
    ErrorInfo: { reason: 1, domain: 2, metadata: [3, "string{}"] },
    BadRequest: { fieldViolations: [1, "FieldViolation[]"] },
    FieldViolation: { field: 1, description: 2 },
    RetryInfo: { retryDelay: [1, "Duration"] }
  }
})

export const health = declare({
  path: "grpc/health/v1/health.proto",
  package: "grpc.health.v1",
  services: {
    Health: {
      Check: ["HealthCheckRequest", "HealthCheckResponse"],
      List: ["HealthListRequest", "HealthListResponse"],
      Watch: ["HealthCheckRequest", "HealthCheckResponse[]"]
    }
  },
  enums: { ServingStatus: ["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"] },
  messages: {
    HealthCheckRequest: { service: 1 },
    HealthCheckResponse: { status: [1, "ServingStatus"] },
    HealthListRequest: {},
    HealthListResponse: { statuses: [1, "HealthCheckResponse{}"] }
  }
})

/** Tools in use ask for either version. They differ only in name. */
export const reflection = ["v1", "v1alpha"].map((version) =>
  declare({
    path: `grpc/reflection/${version}/reflection.proto`,
    package: `grpc.reflection.${version}`,
    services: {
      ServerReflection: { ServerReflectionInfo: ["ServerReflectionRequest[]", "ServerReflectionResponse[]"] }
    },
    messages: {
      ServerReflectionRequest: {
        host: 1,
        ...oneof("message_request", {
          fileByFilename: 3,
          fileContainingSymbol: 4,
          fileContainingExtension: [5, "ExtensionRequest"],
          allExtensionNumbersOfType: 6,
          listServices: 7
        })
      },
      ExtensionRequest: { containingType: 1, extensionNumber: [2, "int32"] },
      ServerReflectionResponse: {
        validHost: 1,
        originalRequest: [2, "ServerReflectionRequest"],
        ...oneof("message_response", {
          fileDescriptorResponse: [4, "FileDescriptorResponse"],
          allExtensionNumbersResponse: [5, "ExtensionNumberResponse"],
          listServicesResponse: [6, "ListServiceResponse"],
          errorResponse: [7, "ErrorResponse"]
        })
      },
      FileDescriptorResponse: { fileDescriptorProto: [1, "bytes[]"] },
      ExtensionNumberResponse: { baseTypeName: 1, extensionNumber: [2, "int32[]"] },
      ListServiceResponse: { service: [1, "ServiceResponse[]"] },
      ServiceResponse: { name: 1 },
      ErrorResponse: { errorCode: [1, "int32"], errorMessage: 2 }
    }
  })
)

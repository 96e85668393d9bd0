version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # Services are called `Resources` and `Runs`, and methods return the thing itself (AIP-131).
    - SERVICE_SUFFIX
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  use:
    - FILE
  except:
    # The release set no `go_package`.
    - FILE_SAME_GO_PACKAGE
